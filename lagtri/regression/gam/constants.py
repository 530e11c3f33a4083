"""The constants that shape a sum of terms. A tuple of three is for curves, pairs and triples.

Targets are standardised. A gain is a fall of minus twice the log likelihood. What is called tuned was chosen
on the half of experiments/wide_tables.py and experiments/classes.py that is not set aside.
"""

# Rows that repeat: the share of their places with several targets, and the rows for each value of every
# column, from which they do so by chance; and how few outcomes always do, if each comes that often.
MIXED_SHARE, ROWS_PER_VALUE, FEW_OUTCOMES = 0.3, 4, 100
BULK = 0.95  # the quantile of the weights at which they stop lowering the worth of all rows

# Axes
RANK_SHARE = 0.7  # in a value's position; tuned
CHANCE_GAP = 1.5  # between ranks and sizes, times the root of the rows: Kolmogorov's 2% level
# A curve's slopes have a kurtosis of 3 if it is a draw from its prior. Above this, its axis is stretched.
STEEP_KURTOSIS = 4.0
STRETCH, LEAST_STRETCH = 0.7, 0.15  # the shares of the axis that may move in a round, and that are worth it
STRETCH_DOF = 4.0  # a curve with fewer cannot show a step

# Meshes and their modes
LEVELS = 512, 48, 12  # categories that a term tells apart
TICKS = 1024, 17, 7  # along an axis of numbers, before any cell is bisected
LEAST_NODES, MOST_NODES = (24, 64, 125), (1024, 2600, 2600)  # the eigenproblem of the most takes two seconds
NODES_PER_MODE = 3.0, 2.5, 3.0  # so that linear cells can follow the last mode
FIRST_MODES = 10, 16, 20
SCALE_RATIO = 2.5  # between the lengths of the prior's fields
SMOOTHNESS = 0.5, 1.5  # Matérn's, of a rough term and of a smooth one. Real tables are mostly rough
SMOOTH_POWERS = 1.4, 0.6  # the power of each one's eigenvalues from which the term is smooth
TELLING_GAIN = 20.0  # a term with less cannot show its smoothness
DENSE_MODES = 24  # up to here, writing a term out is quicker than summing it at its nodes

# Priors. A kind is 0 for a column's straight line, and else the number of a term's columns.
AMPLITUDES = -19.0, 9.0, 0.7  # the range and the step of their logs
USUAL_AMPLITUDES, AMPLITUDE_SPREAD = (-4.0, -3.0, -5.0, -6.0), 3.0  # Cauchy's, for the logs of each kind
LOGIT_AMPLITUDE = (
    2.0  # is added to those for classes, whose logits vary more than a standardised target; tuned
)
CROWD = 8  # more terms or candidates of a kind share their usual variance
USUAL_WEIGHT = 2.0  # of that against the terms of a kind, in terms
BLUR = 1.0  # in the log, by which one term's amplitude speaks for others
POWERS, KNEES = (0.5, 0.75, 1.05, 1.5, 2.2, 3.5, 6.0), (1.0, 0.2, 0.04, 0.008)  # of the spectra
USUAL_POWER, POWER_SPREAD, KNEE_COST = 1.25, 1.2, 0.15  # a weak prior on them, in their logs; tuned
NOISE_SHARE, NOISE_WEIGHT = 0.3, 3.0  # of the target's variance, at the start, and its prior's weight in rows
# Many idle terms can imitate noise, so evidence is discounted by this times the degrees of freedom a row;
# tuned.
DOF_PRICE = 0.7
INTERCEPT_VARIANCE = 100.0
STEP_RANGE = -3.0, 2.0  # of a log variance. A rise is shorter, since too much of it lets noise in
PRIOR_CURVATURE = 0.5  # about the hyperprior's, beside a term's information on its log amplitude
STEPS, SETTLED = 7, 0.03  # for the variances in a round, and the mean square of one that is not worth taking

# The search
ROUNDS, LEAST_PROGRESS = 7, 0.006  # the latter as a share of the estimated loss on new rows
FULL_COLUMNS = 3  # so few have all their terms, since a checkerboard has no curves to start from
SCREEN_MODES, SCREEN_WIDTH = 8, 400  # of each column in the score tests, and of all together
PARENTS, NEW_TERMS = 12, 24  # pairs that are tried with a third column; new pairs in a round
RESCREEN = 0.8  # of the loss at which no new term was found
LEAST_GAIN = 0.7  # that a new term must promise. One that gives a third of it is dropped
LEAST_GAIN_SHARE = 1e-4  # and the same as a share of the deviance, so that many rows do not bring idle terms
LEAST_SHARE = 0.05  # of a degree of freedom, for a mode to be kept
GROWTH = 5  # of a term's modes in a round
# In all, for which a step takes a third of a second; and the same for few rows.
MOST_MODES, FEW_MODES, MODES_PER_ROW = 3000, 900, 0.5

# The result
TEST_ROWS = 3000  # are left out in turn, to choose the link and learn the noise
TEMPERATURE_SPREAD = 0.3  # of the log of the logits' last factor; tuned
NOISE_ROWS, NOISE_COLUMNS = 40, 12  # fewer rows cannot show uneven noise, and it follows the main columns
DRAWS = 128  # give standard errors to 6%
