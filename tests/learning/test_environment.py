import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats
from scipy.optimize import linprog

import controller
from controller.config import load_config
from controller.errors import InputError
from controller.model import STATES
from hil.learning.ddpg.simulation import play
from hil.learning.environment import SuspensionEnv
from hil.learning.hit_and_run import hit_and_run
from hil.learning.saute import RefillingSaute, Saute
from hil.simulation.rollout import simulate
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import load_station


# The checker would prefer actions within ±1 to newtons, and an environment that is registered and bare.
@pytest.mark.filterwarnings(
    "error", "ignore:.*(symmetric and normalized|not having a spec|unwrapped version)"
)
@pytest.mark.parametrize("config", ["paper", "bench"])
@pytest.mark.parametrize("wrapper", [None, Saute, RefillingSaute])
def test_it_passes_the_gymnasium_checker(config, wrapper):
    env = SuspensionEnv(config, duration_s=1, inputs=(*STATES, "jump"), explore=True)
    check_env(wrapper(env, (0.5, 2), 100) if wrapper else env)


@pytest.mark.parametrize(("name", "road_name"), [("paper", "paper"), ("bench", "iso-c")])
def test_an_episode_is_the_simulation_of_the_same_policy(name, road_name):
    config, station = load_config(name), load_station()
    road = prepare_road(road_name, config, station, duration_s=1)
    env = SuspensionEnv(config, road=road, effort_weight=0)
    _, rewards, infos = play(env, lambda _: 0.5, seed=0)
    ride = simulate(
        controller.load(config, lambda _: 0.5), station_kind(config, station).follow(road.height_m)
    )
    steps = ride.outputs[0].reshape(100, -1)
    assert rewards == pytest.approx(-np.abs(steps["body_accel_mps2"]).mean(axis=1))
    acted_n = ride.outputs["force_n"][0, round(config.sensing.delay_ticks) :][: 99 * env.step_ticks].reshape(
        99, -1
    )
    assert [info["cost"] for info in infos[:99]] == pytest.approx(np.mean(acted_n**2, axis=1))
    assert [info["applied_n"] for info in infos] == pytest.approx([0.5] * 100)


def test_the_reward_is_equation_9():
    env, random = SuspensionEnv("paper", action_n=5, effort_weight=0.3, penalty=50), np.random.default_rng(0)
    sets, (state, _) = env.supervisor.design.sets, env.reset(seed=1)
    later, outcomes = sets.rows[:, 5:], set()
    for _ in range(60):
        action_n = random.uniform(-5, 5)
        room = sets.bounds - sets.rows[:, :5] @ [*state, action_n]
        effort = linprog(np.ones(2 * later.shape[1]), np.hstack([later, -later]), room).fun
        state, reward, _, _, info = env.step([action_n])
        assert info["refused"] == (effort is None)
        assert reward == pytest.approx(
            -50 if effort is None else -info["accel_mps2"] - 0.3 * effort, abs=1e-3
        )
        outcomes.add("refused" if effort is None else effort > 0)
    assert outcomes == {"refused", True, False}


@pytest.mark.parametrize(("config", "action_n"), [("paper", 10), ("bench", 38)])
def test_wild_exploring_breaks_a_limit_only_without_the_gate(config, action_n):
    def episode(**gate):
        env = SuspensionEnv(config, duration_s=0.3, action_n=action_n, **gate)
        return play(env, lambda _: action_n, seed=0)[2]

    drawn, nearest = episode(explore=True), episode()
    assert not any(info["broke_limit"] for info in drawn + nearest)
    assert drawn[0]["refused"] and drawn[0]["applied_n"] < nearest[0]["applied_n"] - 0.1
    assert any(info["broke_limit"] for info in episode(gated=False))


def test_an_unknown_input_is_refused():
    with pytest.raises(InputError, match="asks for 'speed'"):
        SuspensionEnv("paper", inputs=["speed"])


def test_hit_and_run_is_uniform_on_a_thin_simplex_from_its_vertex():
    lengths = np.geomspace(1, 1000, 6)
    rows, room = np.vstack([-np.eye(6), 1 / lengths]), np.append(np.zeros(6), 1)
    random = np.random.default_rng(0)
    points = np.array([hit_and_run(rows, room, np.zeros(6), random) for _ in range(600)])
    assert (points @ rows.T <= room).all()
    for share in (points / lengths).T:
        assert stats.kstest(share, stats.beta(1, 6).cdf).pvalue > 1e-3


def test_hit_and_run_stays_where_a_set_has_no_inside():
    rows, room = np.vstack([np.eye(2), -np.eye(2)]), np.array([0.0, 1, 0, 1])
    assert hit_and_run(rows, room, np.array([0, 1.0]), np.random.default_rng(0)).tolist() == [0, 1]


def test_the_published_safety_state_is_the_discounted_budget_left():
    env = Saute(SuspensionEnv("paper", duration_s=0.5), (1, 1), window_steps=20, discount=0.99)
    observations, rewards, infos = play(env, lambda _: 1.0, seed=0)
    discounts = 0.99 ** np.arange(50)
    left = (1 - np.cumsum(discounts * [info["cost"] for info in infos]) / 20) / (0.99 * discounts)
    assert [info["budget_left"] for info in infos] == pytest.approx(left)
    assert observations[:, -2] == pytest.approx(left.clip(0, 1), abs=1e-6)
    assert set(rewards[left < 0]) == {-2} and rewards[left >= 0].min() >= -1


def test_the_refilling_state_is_the_one_that_the_loop_tracks():
    config = load_config("paper", budget={"force_rms_n": 0.8, "window_s": 1.0})
    env = RefillingSaute(SuspensionEnv(config), (0.5, 2), window_steps=100)
    env.reset(seed=0, options={"budget_n": 0.8, "budget_left": 1})
    left = []
    for step in range(300):
        left.append(env.step([1.2 * (step < 50)])[4]["budget_left"])
        assert left[-1] == pytest.approx(env.unwrapped.supervisor["budget_left"][0])
    assert min(left) < 0.6 and left[-1] == 1


def test_an_exhausted_step_is_worse_than_any_other_even_a_refused_one():
    env = RefillingSaute(SuspensionEnv("paper", action_n=8), (3, 4), window_steps=50)
    random = np.random.default_rng(0)
    episodes = [play(env, lambda _: random.uniform(-8, 8), seed) for seed in range(3)]
    rewards, infos = np.concatenate([each[1] for each in episodes]), [i for each in episodes for i in each[2]]
    exhausted = np.array([info["budget_left"] < env.reserve for info in infos])
    assert any(info["refused"] and not spent for info, spent in zip(infos, exhausted, strict=True))
    assert rewards[exhausted].max() < rewards[~exhausted].min()


def test_the_price_of_spending_rises_as_the_store_empties():
    def reward(price, budget_left):
        env = RefillingSaute(SuspensionEnv("paper"), (1, 1), window_steps=1e9, price=price)
        env.reset(seed=0, options={"budget_left": budget_left})
        return env.step([0.5])[1]

    assert reward(0.3, 1.0) == reward(0, 0.6) == pytest.approx(reward(0.3, 0.6) + 0.3 * 0.4 * 0.5**2)


def test_each_episode_draws_its_budget():
    env = RefillingSaute(SuspensionEnv("paper"), (0.5, 2), 100)
    budgets_n = [env.reset(seed=seed)[0][-1] for seed in range(50)]
    assert 0.5 <= min(budgets_n) < 0.6 and 1.7 < max(budgets_n) <= 2
    with pytest.raises(InputError, match="lowest budget"):
        Saute(env, (2, 1), 100)


@pytest.mark.parametrize(
    ("wrapper", "given", "least"), [(Saute, None, 1), (RefillingSaute, None, 0), (RefillingSaute, 0.6, 0.6)]
)
def test_episodes_start_from_the_least_start_up(wrapper, given, least):
    env = SuspensionEnv("paper")
    left, _ = wrapper(env, (1, 2), 100, least_start=given).draw(np.random.default_rng(0), 1000)
    assert (left.min(), left.max()) == pytest.approx((least, 1), abs=0.01)
    with pytest.raises(InputError, match="least_start"):
        wrapper(env, (1, 2), 100, least_start=2)


def test_it_gives_a_policys_inputs():
    env = SuspensionEnv(road="bump", inputs=("time_s", "road_m@0.01", "road_m", "body_accel_mps2"))
    observations = [env.reset(seed=0)[0], *(env.step([0.0])[0] for _ in range(150))]
    time_s, ahead_m, now_m, accel_mps2 = np.transpose(observations)
    assert time_s == pytest.approx(np.arange(151) * 0.01)
    assert np.array_equal(ahead_m[:-1], now_m[1:])
    assert (now_m.max() > 1e-3, accel_mps2.max() > 0.3) == (True, True)
