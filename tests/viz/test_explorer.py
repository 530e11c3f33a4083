"""The explorer, driven by mouse events on its canvas."""

import gc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backend_bases import KeyEvent, MouseEvent
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import lagtri
from lagtri import viz
from lagtri.cli import app
from lagtri.viz.explorer import window


class Hand:
    def __init__(self, dim, **options):
        rng = np.random.default_rng(0)
        self.x = pd.DataFrame(rng.random((400, dim)), columns=[r"$\cost$", "b"][:dim])
        self.y = pd.Series(np.sin(5 * self.x).sum(axis=1) + rng.normal(0, 0.05, 400), name="$ m^ $")
        self.canvas = viz.explore(self.x, self.y, show=False, **options).figure.canvas
        gc.collect()
        self.explorer = self.canvas.figure.explorer
        self.canvas.draw()

    @property
    def mesh(self):
        return self.explorer.model.mesh_

    def send(self, kind, place):
        self.canvas.callbacks.process(
            f"{kind}_event", MouseEvent(f"{kind}_event", self.canvas, *place, button=1)
        )

    def drag(self, start, *places):
        self.send("button_press", start)
        for place in places:
            self.send("motion_notify", place)
        self.send("button_release", (start, *places)[-1])

    def on_fit(self, point):
        return self.explorer.axes["fit"].transData.transform(np.append(point, 0)[:2])

    def press(self, name):
        self.drag(self.explorer.buttons[name].ax.transAxes.transform((0.5, 0.5)))

    def slide(self, name, *shares):
        self.drag(*self.explorer.sliders[name].ax.transAxes.transform([(share, 0.5) for share in shares]))

    def predict(self, points):
        return self.explorer.model.predict(pd.DataFrame(points, columns=self.x.columns))

    def assert_shows_the_model(self):
        fit = self.explorer.panels.fit
        if self.mesh.dim == 1:
            assert_allclose(fit.get_ydata(), self.predict(fit.get_xdata()))
            assert_allclose(
                self.explorer.panels.misses.get_ydata(),
                self.explorer.state.setting.y - self.predict(self.x),
                atol=1e-12,
            )
        else:
            left, right, bottom, top = fit.get_extent()
            place = [left + (right - left) * 100.5 / 400, bottom + (top - bottom) * 300.5 / 400]
            assert fit.get_array()[300, 100] == pytest.approx(self.predict([place])[0])


@pytest.fixture(params=[1, 2])
def hand(request):
    return Hand(request.param)


def test_sliders_refit_and_each_gesture_undoes_as_one(hand):
    first = hand.explorer.model
    hand.slide("nodes", 0.9, 0.5, 0)
    assert hand.mesh.n_nodes == 2**hand.mesh.dim
    hand.slide("smoothing", 0.1, 0.75)
    assert hand.explorer.model.smoothing == pytest.approx(100, rel=0.1)
    hand.slide("added noise", 0.5)
    assert np.std(hand.explorer.state.setting.y - hand.y) == pytest.approx(hand.y.std() / 2, rel=0.1)
    hand.assert_shows_the_model()
    hand.press("Undo")
    hand.press("Undo")
    hand.canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", hand.canvas, "ctrl+z"))
    assert hand.explorer.model is first
    assert hand.explorer.sliders["nodes"].valtext.get_text() == str(first.mesh_.n_nodes)


def test_click_drag_and_point(hand):
    hand.slide("nodes", 0.3)
    before = hand.mesh
    node = np.linalg.norm(before.points - 0.5, axis=1).argmin()
    start = before.points[node]
    hand.send("motion_notify", hand.on_fit(start + 0.01))
    assert f"node {node}," in hand.explorer.panels.titles["basis"].get_text()

    hand.drag(hand.on_fit(start), hand.on_fit(start + 0.02), hand.on_fit(start + 0.05))
    assert_allclose(
        hand.mesh.points - before.points, 0.05 * np.eye(before.n_nodes)[:, [node] * before.dim], atol=0.004
    )
    hand.drag(hand.on_fit(start + 0.05), *(hand.on_fit(start + far) for far in np.linspace(0.1, 3, 6)))
    assert hand.mesh.volumes.sum() == pytest.approx(before.volumes.sum())

    point = np.array([0.13, 0.4])[: before.dim]
    volume = hand.mesh.volumes @ lagtri.meshing.occupancy(hand.mesh, [point])
    hand.drag(hand.on_fit(point))
    assert hand.mesh.volumes @ lagtri.meshing.occupancy(hand.mesh, [point]) <= volume / 2 + 1e-12
    hand.assert_shows_the_model()


def test_auto_is_the_default_regressor_and_can_be_edited(hand):
    hand.press("Auto")
    assert_allclose(hand.predict(hand.x), lagtri.LagRegressor().fit(hand.x, hand.y).predict(hand.x))
    hand.assert_shows_the_model()
    hand.drag(hand.on_fit([0.3, 0.3][: hand.mesh.dim]))
    assert np.std(hand.predict(hand.x) - hand.y) < 0.08


def test_a_narrow_peak_stays_in_view():
    x = np.linspace(0, 1, 3001)
    explorer = viz.explore(x, 10 * np.exp(-(((x - 0.5) / 6e-4) ** 2)), show=False)
    explorer.state.choose_automatically()
    explorer.settle()
    explorer.figure.canvas.draw()
    assert explorer.axes["fit"].get_ylim()[1] > 9
    assert explorer.state.setting.mesh is explorer.model.mesh_


def test_held_out_errors_follow_between_events():
    hand = Hand(1)
    hand.slide("smoothing", 0.6)
    for _ in range(13):
        hand.explorer.tick()
    test = hand.explorer.state.setting.data.held_out
    sizes, errors = hand.explorer.error_panel.curve.get_data()
    mesh = lagtri.meshing.multiscale(hand.x, sizes[4])
    model = lagtri.LagRegressor(sizes[4], hand.explorer.model.smoothing, start=mesh).fit(
        hand.x[~test], hand.y[~test]
    )
    assert errors[4] == pytest.approx(np.sqrt(np.mean((model.predict(hand.x[test]) - hand.y[test]) ** 2)))


def test_play_grows_the_mesh_and_changes_nothing():
    hand, sizes = Hand(1), []
    model = hand.explorer.model
    hand.press("Play")
    for _ in range(25):
        hand.explorer.tick()
        sizes.append(len(hand.explorer.panels.fit.get_xdata()))
    assert sizes == sorted(sizes)
    assert (sizes[0], sizes[-1]) == (2, model.mesh_.n_nodes)
    assert hand.explorer.model is model


def test_the_quick_picture_equals_a_full_one_after_a_change_of_data():
    hand = Hand(2)
    choices = hand.explorer.choices
    hand.drag(choices.labels[1].get_window_extent().get_points().mean(axis=0))
    assert (hand.explorer.state.setting.data.name, hand.mesh.dim) == ("A1", 1)
    hand.press("Undo")
    hand.slide("nodes", 0.4)
    assert choices.value_selected == "yours"
    quick = np.array(hand.canvas.buffer_rgba())
    hand.canvas.figure.forget_background()
    hand.canvas.draw()
    assert (quick == np.array(hand.canvas.buffer_rgba())).all()


def test_save_overwrites_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fit-1.lagtri").write_text("mine")
    (hand := Hand(1)).press("Save")
    assert (tmp_path / "fit-1.lagtri").read_text() == "mine"
    assert_allclose(lagtri.load("fit-2.lagtri").predict(hand.x), hand.predict(hand.x))
    hand.explorer.out = tmp_path / "missing" / "model"
    hand.press("Save")
    assert "No such file" in hand.explorer.status.get_text()


def test_only_the_users_own_fit_goes_to_their_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = Hand(1).explorer
    explorer.out, names = "mine", []
    for change in (
        lambda: None,
        lambda: explorer.state.set_noise(0.5),
        lambda: explorer.state.choose_data("A1"),
    ):
        change()
        names.append(explorer.save().name)
    assert names == ["mine", "fit-1.lagtri", "fit-2.lagtri"]


def test_without_a_display_it_says_what_to_do():
    result = CliRunner().invoke(app, ["explore"])
    assert (result.exit_code, "lagtri fit --plot" in result.output) == (1, True)
    with pytest.warns(UserWarning, match="%matplotlib widget"):
        viz.explore(dataset="A1")
    with pytest.raises(ValueError, match="one or two inputs"):
        viz.explore(np.zeros((20, 3)), np.zeros(20))


@pytest.mark.parametrize("layout", ["t,depth\n{}", "Survey, 2020\n\nt;depth\n{}", "# t depth\n{}"])
def test_the_command_takes_the_columns_of_a_narrow_table(layout, tmp_path, monkeypatch):
    mark = ";" if ";" in layout else " " if "#" in layout else ","
    (tmp_path / "data.csv").write_text(layout.format("".join(f"{i}{mark}{i * i}\n" for i in range(30))))
    monkeypatch.setattr(window, "can_interact", lambda: True)
    monkeypatch.setattr(plt, "show", lambda: None)
    assert CliRunner().invoke(app, ["explore", str(tmp_path / "data.csv")]).exit_code == 0
    data = plt.gcf().explorer.state.setting.data
    assert (data.labels, data.y[-1]) == (["t", "depth"], 29**2)
