"""The constants that shape a fit, each with its reason. A tuple of six has one for each dimension.

Targets and inputs are standardised to a standard deviation of 1. A cost is minus twice a log probability.
What is called tuned was chosen on the half of the cases in experiments/ that is not set aside.
"""

# Sites
# More places are averaged in boxes, so that the search's time stops growing with the rows.
MOST_SITES = 200_000
LEVELS = 32  # so few values of an input are the levels of a design, even if they are uneven
LEVEL_SITES = 20_000  # the rows of a design are pooled down to this many, which is ample to learn the noise
CLUMP_ROWS, CLUMP_GAP = 24, 4.0  # up to so many rows are one place if all others are so many times as far
MANY_OUTPUTS = 8  # more are fitted by their principal components

# The noise
OUTLIER_CUTOFFS = 4.0, 2.0  # standard deviations, by default and for loss="huber"
OUTLIER_SHARE = 0.02  # more large residuals than this are the data's nature, as with rare events
WITNESS = 3.0  # a residual is no outlier if neighbours' are within this factor of it, as on a peak's flank
SKEWED = 2.5  # standard errors of the third moment, from which a tail counts toward the mean
WILDEST = 5.0  # times the fifth largest residual: beyond that, even a row of a skewed tail is a blunder
PROFILE_SITES, PROFILE_KNOTS = 40, 48  # fewer sites cannot show uneven noise, and it has no fine structure
PROFILE_CLIP = 0.99  # the quantile at which squared residuals stop counting for the profile
PROFILE_RANGE = 16.0  # of its variance either way, so that no region loses its say
UNEVEN, UNEVEN_SHARE = 3.0, 0.02  # the cost, and that for each site, that uneven noise must save to be of use
# This share of what uneven noise saves is charged to it. Otherwise it can bury a peak that few sites show.
PROFILE_PRICE = 0.5
MISFIT = 0.85  # neighbours' differences are this share of the residuals or less where a feature is missed
LEAST_NOISE = 1e-13  # as a variance; below it, rounding rules
EXACT = 1e-10  # a variance of the noise below which nothing is left to fit

# The broad field. Hyperpriors are Student's t: a mean and a scale for each kind in `covariance.Layout`. They
# keep a fit of few rows from collapsing, and their heavy tails let a component vanish when the data insist.
HYPERPRIORS = {
    "noise": (-2.0, 2.0),
    "slopes": (-1.5, 2.0),
    "variances": (-1.5, 2.0),
    "rates": (-0.3, 1.0),
    "roughness": (0.0, 1.0),
    "shears": (0.0, 0.3),
    "warps": (-1.0, 1.5),
    "curves": (-2.5, 2.0),
    "curve_rates": (-0.3, 0.8),
}
HYPERPRIOR_DOF = 1.0
HYPERPARAMETER_DOF = 4.0  # about what learning them takes from the residuals; it widens errors on few rows
MEAN_DEVIATION = 2.0  # of the constant's prior
NUGGET = 1e-13  # of the covariance at the knots, against rounding
# An input is warped if it is so far from even, or its range so many times its bulk.
CROWDED, FAR_OUT = 0.25, 8.0
FIRST_KNOTS, SPARE_KNOTS, KNOTS_PER_DOF = 96, 32, 2.0  # a field needs about twice as many knots as it uses
SATURATED = 0.75  # degrees of freedom a knot, from which the knots and not the prior limit the field
EXACT_SITES = 500  # up to here every site is a knot
MOST_KNOTS, KNOT_WORK = 600, 2e9  # and sites times knots squared, for about a second
ROUGH_KNOTS = 256  # the finer terms follow a rough field more cheaply
KNOT_CANDIDATES = 8000  # a sample of so many sites spreads knots as well as all do
KNOT_REACH = 1.5  # lengths of the field from any site to a knot. Beyond it, the knots would leave holes

# The detail
DETAIL_SITES = 60  # fewer cannot show a local feature
DETAIL_DEGREES = 2, 2, 2, 1, 1, 1  # quadratics follow peaks better, but above 3-D their factors are too dense
FIRST_NODES = 64, 300, 600, 400, 200, 200  # few, since a fine start fits noise
MOST_NODES = 100_000, 100_000, 12_000, 4000, 1200, 600  # at which a round takes a second or two
NODES_PER_SITE = 4  # at most; a fit that needs more is rough, and the texture follows it better
DETAIL_KNOTS = 16  # of the broad field, while the mesh grows
# Of a jump in the slope, for orders 2 and 3: about those of the bend that would smooth it.
KINK_COSTS = 6.0, 100.0
# The log of each order's term over the data's. Stiff, so as not to chase noise.
STIFF_START = -6.0, -4.0, 4.0, 4.0
LOCAL_COST = 0.2, 0.12, 0.1, 0.1, 0.1, 0.1  # of a step in the log precision along an edge; tuned
LOCAL_HASTE = 1.5  # lengthens its steps, which fixed-point rules make too short; tuned
# Features are smoother than draws from the prior, so it is stiffened; tuned.
DOF_PRICE = 1.0, 1.0, 1.2, 2.0, 2.0, 2.0
ORDER_DAMPING, LONGEST_ORDER_STEP = 0.2, 4.0  # of Newton's steps for the orders' log weights
PROBES = 8  # simulated data sets, for traces. Their error is a third of the statistical one
DOF_PER_NODE = 0.2  # above this, the mesh and not the prior limits the fit; tuned
# Of a cell's polynomial to the fit's own bend, summed over its sites, in units of the noise; tuned.
CELL_MISFIT = 0.03, 0.05, 3.0, 0.1, 1.0, 1.0
GROWTH, LEAST_GROWTH = (3, 3, 2.5, 2, 2, 2), 1.15  # of the nodes in a round. Less is not worth a new mesh
SIGNIFICANT = 4.0  # standard errors, for one of very many tests on the residuals
POOL, PATTERN_CLIP = 16, 3.5  # boxes that are tested together; standard deviations that one residual counts
PATTERN_SIZE = 0.5  # of a linear cell, as a share of the box that shows a pattern; tuned
# Next to a pattern, the log of the prior's term over the data's is lowered to LOOSE, by MOST_LOOSE at most.
LOOSE, MOST_LOOSE = 3.0, 6.0
STRETCH, LEAST_STRETCH = 12.0, 1.3  # of cells along an input that the fit barely follows. Less is chance
MAP_ASPECT = 4.0  # inputs whose ranges are within this factor start with one unit of length

# The texture
ROUGH_AGREEMENT = 0.1  # the correlation of neighbours' residuals from which it is tried
ROUGH_DOF = 0.08  # or the degrees of freedom for each site, since on a grid no neighbours are close
TEXTURE_START = -4.0, -1.0, 0.0, -2.0  # of the first four of `Texture.parameters`
TEXTURE_LENGTH = 3.0  # and its length at the start, in spacings of the sites
TEXTURE_PULL = 0.1  # toward that start, for parameters that the data leave open
TEXTURE_SAMPLE = 1500  # sites, which fix its few parameters well enough
EARLIER_NEIGHBOURS = 16  # in the likelihood; more change it little
NEIGHBOURS, THINNING = (20, 6, 6), 10  # in a prediction: among all sites, every tenth and every hundredth
# In the local variance: the weight of the usual one, and of each next site.
LEVEL_PRIOR, LEVEL_DECAY = 0.5, 0.9
LEVEL_DOF = 8.0  # about the neighbours that this amounts to, and so the degrees of freedom of the tails
# Where a third of the variance is unexplained, a calm neighbourhood no longer lowers the error.
GAP_LEVEL = 3.0

# The search
ROUNDS = 12  # enough to grow from the first mesh to the largest, and to settle there
LONGEST_STEP = 2.0  # of Newton's method, in a log parameter
SETTLED, WEIGHTS_SETTLED = 0.2, 0.1  # a fall of the cost, and a change of the log weights, not worth a step
GAIN = 0.1  # a fall of the cost for each degree of freedom that is not worth a round
HOPE = 5.0  # rounds at the present pace, within which the detail must be able to win
FINE_PRICE = 4.0  # the cost of a finer term's own parameters
SMOOTH_SHARE, EVEN_KURTOSIS = 0.3, 4.5  # a broad field less rough and peaked than this hides no local feature
OUTGROWN = 0.2  # nodes a site, from which a detail well behind the texture only imitates it

# A given smoothing
LEAST_SMOOTHING = 1e-12  # stands in for 0, so that nodes between the sites have values
ANCHOR = 1e-4  # of the data's term. Bending alone would carry slopes on across empty regions
DESCENT_SMOOTHING = 0.1  # of the fit that finds a mesh for gradient descent

# The result
TABLE_ERROR = 0.1  # of the standard error: interpolating the fit then adds 1% to the squared error
# The least standard error that counts there; the error of the log level.
LEAST_ERROR, LEVEL_ERROR = 1e-7, 0.15
TABLE_NODES = 20_000, 40_000, 30_000, 30_000, 20_000, 10_000  # at which tabulating takes about a second
NODES_PER_DOF, WARPED_TICKS = 6, 10  # of the first grid
SITE_NODES = 200_000, 200_000, 40_000, 15_000, 2000, 500  # sites that a texture's Delaunay mesh takes
# For degree 2 on that mesh; a quarter of it for degree 3.
SITE_BASIS_NODES = 10**6, 10**6, 400_000, 30_000, 0, 0
FILLER_SHARE = 0.25  # its nodes for the gaps, for each site
PROJECTION_RIDGE = 0.05  # in sites: keeps nodes without any where they are
VARIANCE_DRAWS = 192  # give the detail's standard errors to 5%
TEST_SITES = 600  # a sample that is enough for a mean square
PILED_SHARE = 0.25  # of the rows within a tenth of the range from 0, which shows a bound there
CROSSINGS = 4.0  # as does no negative row where the noise would give so many, a chance of 2%
CHUNK_ITEMS = 2**21  # of an array of points by knots

# Many columns
JOINT_COLUMNS = 4  # above this, the default is a sum of terms, whose own constants are in gam/
# In 5-D and 6-D: the rows to try one, and the error that it must reach.
ROWS_FOR_A_MESH, CLEARLY_BETTER = 500, 0.8
ROWS_BESIDE_BLANKS = 20_000  # complete ones, in the fit for the rows that lack a value
