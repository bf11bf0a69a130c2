import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import call
from joblib.externals.loky import get_reusable_executor
from scipy.linalg import toeplitz
from scipy.optimize import minimize
from scipy.signal import lsim
from scipy.stats import binomtest

import controller
from controller.config import load_config
from controller.design import design_of
from controller.errors import InputError
from controller.model import output_bounds
from controller.policies.linear import comfort_cost, comfort_gain
from controller.policies.mpc import Mpc
from hil.learning import evaluation
from hil.learning.bound import least_rms_mps2
from hil.learning.evaluation import evaluate
from hil.learning.results import share_interval
from hil.roads.generate import paper_road

PAPER = load_config("paper")
MODEL = design_of(PAPER).model.prompt


def costs(result):
    return {(each.name, each.gated): each.measures["cost"].tolist() for each in result.results}


def jounce(capsys, *arguments):
    return call(capsys, "evaluate", "--config", "paper", "--jobs", 1, *arguments)


def local_cluster(workers):
    from distributed import LocalCluster

    ports = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **ports)


def test_an_episode_is_its_seeds_road_ridden_by_the_public_supervisor():
    lqr, policy = evaluate("paper", baselines=[], episodes=4, seed=20).results
    for result, supervisor in (
        (lqr, controller.load("paper", None, gated=False)),
        (policy, controller.load("paper")),
    ):
        state, cost = np.zeros(4), 0.0
        road_m = paper_road(PAPER, 500, seed=22).height_m
        for road_mps in np.diff(road_m, append=road_m[-1]) * PAPER.rate_hz:
            force_n = supervisor.step(state).force
            cost += abs(MODEL.c[1] @ state + MODEL.d[1] * force_n)
            state = MODEL.a @ state + MODEL.b * force_n + MODEL.b_road * road_mps
        assert result.measures["cost"][2] == pytest.approx(cost, rel=1e-3)


def test_the_baselines_rank_as_they_must_and_the_gate_keeps_limits():
    result = evaluate("paper", [lambda state: 9.0], gates=[True, False], episodes=12)
    by_name = {(each.name, each.gated): each for each in result.results}
    assert by_name["passive", False].measures["peak_force_n"].max() == 0
    assert by_name["lqr", False].ratio("cost").value == 1
    for gated in (True, False):
        assert by_name["retuned", gated].ratio("cost").high < 0.1
        assert by_name["mpc", gated].ratio("cost").high < 0.1
    assert by_name["<lambda>", False].mean("broke_limit").value == 1
    assert by_name["<lambda>", True].mean("overridden").value > 0
    assert by_name["<lambda>", True].mean("broke_limit").value < 0.2


def test_processes_and_a_cluster_give_the_same_numbers_and_print_nothing(monkeypatch, capfd):
    def chatty(state):
        print("hello", flush=True)
        return 0.1

    monkeypatch.setattr(evaluation, "BATCH_EPISODES", 3)
    monkeypatch.setattr("hil.learning.baselines.TUNING_TICKS", 200)
    settings = {"baselines": ["passive", "mpc"], "episodes": 7, "scatter": True, "duration_s": 2}
    settings["policies"] = ["paper.onnx", chatty]
    get_reusable_executor().shutdown()  # an earlier test's workers would print to that test's capture
    alone = costs(evaluate("paper", jobs=1, **settings))
    assert len(set(alone["lqr", False])) == 7
    assert costs(evaluate("paper", jobs=2, **settings)) == alone
    with local_cluster(workers=1) as cluster:
        assert costs(evaluate("paper", cluster=cluster.scheduler_address, **settings)) == alone
    printed = capfd.readouterr()
    assert not printed.out and printed.err.count("hello") == 3 * (1 + 7 * 200)


def test_scattered_cars_fill_their_range_and_the_monitor_is_reported():
    result = evaluate("bench", baselines=[], episodes=20, scatter=True, duration_s=0.5)
    plants = [rig.simulated_plant for rig in result.course.episodes(result.seeds).rigs]
    springs = np.array([plant.spring_n_per_m for plant in plants]) / 900
    masses = np.array([plant.body_mass_kg for plant in plants]) / 2.45
    assert 0.8 <= springs.min() < 0.9 < 1.1 < springs.max() <= 1.2
    assert 0.9 <= masses.min() < 0.95 < 1.05 < masses.max() <= 1.1
    assert any("withdrawn by the model monitor" in note for note in result.notes)


def test_identical_episodes_are_not_passed_off_as_evidence():
    result = evaluate("bench", baselines=[], episodes=50, duration_s=0.5)
    assert len(result.seeds) == 1
    assert np.isnan(result.results[0].mean("broke_limit").high)


@pytest.mark.parametrize(("count", "total"), [(0, 500), (3, 5000), (7, 20), (20, 20)])
def test_the_interval_for_rare_events_is_the_exact_one(count, total):
    expected = binomtest(count, total).proportion_ci()
    assert share_interval(np.arange(total) < count) == pytest.approx((count / total, *expected), abs=1e-9)


def test_a_comfort_gain_solves_its_riccati_recursion():
    c, d = MODEL.c[1], MODEL.d[1]
    q, cost = np.outer(c, c) + np.diag([6.0**4, 5.0**2, 15.0**4, 0]), np.zeros((4, 4))
    for _ in range(3000):
        cross, weight = MODEL.b @ cost @ MODEL.a + d * c, d * d + MODEL.b @ cost @ MODEL.b
        cost = q + MODEL.a.T @ cost @ MODEL.a - np.outer(cross, cross) / weight
    assert comfort_gain(MODEL, 6.0, 5.0, 15.0) == pytest.approx(cross / weight, rel=1e-6)


def test_mpc_agrees_with_another_solver_and_keeps_a_limit_that_its_gain_breaks():
    gain, start = comfort_gain(MODEL, 1.5, 0, 0), np.array([0.008, 0.04, 0, 0])
    mpc = Mpc(design_of(PAPER), gain)
    mpc.reset(slice(None))
    low, high = output_bounds(PAPER.limits)

    def shares(moves_n):
        state, outputs = start, []
        for move_n in moves_n:
            force_n = move_n - gain @ state
            outputs.append(MODEL.c @ state + MODEL.d * force_n)
            state = MODEL.a @ state + MODEL.b * force_n
        return np.ravel([outputs / low, outputs / high])

    assert shares(np.zeros(20)).max() > 1
    within = {"type": "ineq", "fun": lambda moves_n: 0.95 - shares(moves_n)}
    best = minimize(lambda moves_n: moves_n @ moves_n, np.zeros(20), constraints=within)
    (adjustment_n,) = mpc.propose(np.array([[*start, 0]]))
    assert adjustment_n - (design_of(PAPER).lqr_gain - gain) @ start == pytest.approx(best.x[0], rel=0.02)


def outputs_of(forces_n, road_mps):
    state, outputs = np.zeros(4), []
    for force_n, each_mps in zip(forces_n, road_mps, strict=True):
        outputs.append([*(MODEL.c @ state + MODEL.d * force_n)])
        state = MODEL.a @ state + MODEL.b * force_n + MODEL.b_road * each_mps
    return np.array(outputs)


def test_mpc_with_preview_starts_on_the_best_of_all_force_histories():
    road_mps, weights = np.zeros(300), [12.0**2, 1, 0, 0]
    road_mps[10:20] = 0.02
    free = (outputs_of(np.zeros(300), road_mps) * weights).ravel()
    effects = np.array([(outputs_of(each, 0 * road_mps) * weights).ravel() for each in np.eye(300)])
    best_n = np.linalg.lstsq(effects.T, -free)[0]

    mpc = Mpc(design_of(PAPER), comfort_gain(MODEL, 12, 0, 0), comfort_cost(MODEL, 12, 0, 0), preview_s=0.3)
    mpc.reset(slice(None))
    ahead_m = np.append(0, road_mps[:30].cumsum()) * PAPER.tick_s
    assert mpc.propose(np.append(np.zeros(4), ahead_m)[None])[0] == pytest.approx(best_n[0], rel=1e-3)


def test_the_bound_is_what_another_solver_makes_of_the_equations_of_motion():
    road_m = np.interp(np.arange(60), [15, 27], [0, -0.024])

    def travel_m(accel_mps2):
        """Of a 1 kg wheel, which bears the opposite of the body's force."""
        wheel = lsim(
            ([[0, 1.0], [-1250, -5]], [[0, 0, 0], [-2.45, 1250, 5]], [1, 0], [0, 0, 0]), *fine(accel_mps2)
        )
        body = lsim(([[0, 1.0], [0, 0]], [[0, 0, 0], [1, 0, 0]], [1, 0], [0, 0, 0]), *fine(accel_mps2))
        return (body[1] - wheel[1])[::10]

    def fine(accel_mps2):
        time_s = np.arange(591) / 1000
        height_m = np.interp(time_s + 0.0005, np.arange(60) / 100, road_m)
        road_mps = np.repeat(np.diff(road_m, append=road_m[-1]) * 100, 10)[:591]
        return np.c_[np.repeat(accel_mps2, 10)[:591], height_m, road_mps], time_s, None, False

    free_m = travel_m(np.zeros(60))
    effects = toeplitz(travel_m(np.eye(60)[0]) - free_m, np.zeros(60))
    within = {"type": "ineq", "fun": lambda accel: 1000 * (0.015 - free_m - effects @ accel)}
    best = minimize(
        lambda accel: accel @ accel, np.zeros(60), jac=lambda accel: 2 * accel, constraints=within
    )
    assert least_rms_mps2(PAPER, road_m, slice(None)) == pytest.approx(np.sqrt(best.fun / 60), rel=0.01)
    assert least_rms_mps2(PAPER, road_m / 4, slice(None)) == 0


def test_rivals_see_as_far_as_the_policy_and_none_beats_the_bound(monkeypatch):
    monkeypatch.setattr("hil.learning.baselines.VELOCITY_RAD_PER_S", (0, 40))
    result = evaluate("bench", ["bench-preview.onnx"], road="step(height_m=0.02)", duration_s=1.2, jobs=1)
    rides = {each.name: each.mean("rms_body_accel_mps2").value for each in result.results}
    assert list(rides)[2:] == [
        "retuned",
        *(f"{name} with 1 s of preview" for name in ("mpc", "isolator", "bench-preview.onnx")),
    ]
    assert 0 < result.bound()["mean"].value < min(rides.values())
    assert rides["mpc with 1 s of preview"] < rides["retuned"]


def test_rides_that_the_gate_had_a_hand_in_are_marked_and_set_apart(tmp_path, capsys):
    (tmp_path / "soft.py").write_text("def law(state):\n    return 1.0\n")
    arguments = "--policy", f"{tmp_path}/soft.py:law", "--baselines", "lqr", "--episodes", 12
    _, ours = evaluate("paper", [arguments[1]], baselines=[], episodes=12).results
    alone = ours.measures["overridden"] == 0
    assert 0 < ours.interfered == 12 - alone.sum() < 12
    share = ours.measures["cost"][alone].mean() / ours.lqr["cost"][alone].mean()
    assert ours.facts()["ratio_left_alone"]["cost"]["value"] == pytest.approx(share)
    _, out, err = jounce(capsys, *arguments)
    assert "* Not its own ride alone" in out and f"In {ours.interfered} of 12 episodes" in err


def test_the_command_reports_a_failing_policy_and_keeps_its_prints_out_of_the_json(tmp_path, capsys):
    (tmp_path / "[mine].py").write_text(
        "def law(state):\n    print('hello')\n    return 1 / int(not state.any()) - 1\n"
    )
    arguments = "--policy", f"{tmp_path}/[mine].py:law", "--baselines", "Passive", "--episodes", 3
    status, facts, _ = jounce(capsys, *arguments, "--duration", 0.2, "--json")
    assert (status, facts["episodes"], facts["source"]) == (0, 3, "simulated")
    assert [each["name"].rpartition("/")[2] for each in facts["controllers"]] == [
        "passive",
        "lqr",
        "[mine].py:law",
    ]
    assert facts["controllers"][2]["mean"]["acted"]["value"] == pytest.approx(1 / 20)
    assert "In 3 of 3 episodes" in facts["notes"][-1]


def test_a_policy_finds_the_files_beside_it(tmp_path):
    (tmp_path / "force.txt").write_text("0.5")
    (tmp_path / "mine.py").write_text(
        "import pathlib\nN = float(pathlib.Path(__file__).with_name('force.txt').read_text())\n"
        "def law(state):\n    return N\n"
    )
    result = evaluate("paper", [f"{tmp_path}/mine.py:law", lambda _: 0.5], baselines=[], episodes=2)
    lqr, from_file, direct = costs(result).values()
    assert from_file == direct != lqr


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_text("law = lambda state: 0.0")])
def test_a_worker_without_the_policys_file_rides_a_copy(tmp_path, spoil):
    (path := tmp_path / "mine.py").write_text("law = lambda state: 0.5")

    def once_loaded(stage, done, _):
        if (stage, done) == ("Riding", 0):
            spoil(path)

    result = evaluate("paper", [f"{path}:law", lambda _: 0.5], baselines=[], episodes=2, progress=once_loaded)
    lqr, from_file, direct = costs(result).values()
    assert from_file == direct != lqr


def test_passive_rides_when_it_is_given_as_a_policy():
    result = evaluate("paper", ["Passive"], baselines=[], episodes=2)
    assert list(costs(result)) == [("passive", False), ("lqr", False)]


def test_the_command_prints_a_table(capsys):
    status, out, _ = jounce(capsys, "--episodes", 4, "--baselines", "passive", "--gate", "both")
    assert status == 0
    assert out.count("paper.onnx") == 4
    assert "Simulated on paper: 4 episodes from seed 0" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--policy", "missing.onnx"], "no policy"),
        (["--policy", "bench.onnx"], "was made for 1000 Hz"),
        (["--policy", "paper.onnx", "--policy", "paper.onnx"], "compared twice"),
        (["--baselines", "pid"], "no baseline 'pid'"),
        (["--baselines", "isolator"], "no baseline 'isolator' for this config"),
        (["--episodes", "0"], "between 1 and"),
        (["--friction", "-1"], "friction_n"),
        (["--road", "iso-z"], "no road"),
        (["--road", "iso-c", "--duration", "0.01"], "over too soon"),
        (["--baselines", "lqr", "--cluster", "nonsense://"], "cannot reach a Dask scheduler"),
        (["--total-force"], "name it with --policy"),
    ],
)
def test_bad_input_is_refused_with_its_cause(capsys, arguments, cause):
    status, _, err = jounce(capsys, *arguments)
    assert status == 2
    assert cause in err


def test_a_cluster_with_no_workers_is_refused_and_not_waited_for():
    with local_cluster(workers=0) as cluster, pytest.raises(InputError, match="has no workers"):
        evaluate("paper", baselines=[], episodes=2, cluster=cluster.scheduler_address)


def test_evaluating_needs_no_training_library():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['jax', 'optax', 'onnx', 'gymnasium', 'distributed']));"
        "from hil.learning.evaluation import evaluate; print(len(evaluate('paper', episodes=2).results))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "5\n"


def test_a_policy_sees_the_road_ahead_and_is_named_so():
    policy = "examples/preview.py:Preview"
    _, result = evaluate("bench", policies=[policy], baselines=[], episodes=1, duration_s=3, jobs=1).results
    assert result.name == f"{policy} with 0.5 s of preview"
    assert result.ratio("rms_body_accel_mps2")[0] < 0.5


def test_a_sweep_keeps_a_policys_rate_and_latency():
    policy, setting = "examples/mpc.py:Mpc", {"baselines": [], "episodes": 1, "duration_s": 1, "jobs": 1}
    swept = evaluate("bench", policies=[policy], sweep={"most_n": [2, 15]}, **setting).results[-1]
    alone = evaluate("bench", policies=[policy], **setting).results[-1]
    assert swept.measures["cost"] == pytest.approx(alone.measures["cost"])
