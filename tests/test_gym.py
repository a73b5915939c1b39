"""Every learner gets the environment that was passed, wherever it runs."""

import subprocess
import sys
import threading

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import EzPickle
from gymnasium.wrappers import TimeLimit, TransformReward

import tdneuron as td
from tdneuron.tasks.gym import GymTask

RULE = td.Sarsa(alpha=0.1, gamma=1)


class Bandit(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0, handle=None):
        self.pay, self.handle, self.pulls = pay, handle, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.pulls += 1
        return 0, self.pay, True, False, {}


class Rebuilt(Bandit, EzPickle):
    """With an engine that cannot be pickled, it is like the Box2D environments."""

    def __init__(self, pay=1.0, engine=False):
        Bandit.__init__(self, pay, {"lock": threading.Lock(), "owner": self} if engine else None)
        EzPickle.__init__(self, pay, engine)


def changed(environment, pay):
    environment.unwrapped.pay = pay
    return environment


@pytest.fixture
def register(monkeypatch):
    def register(name, entry_point=Bandit, **kwargs):
        monkeypatch.setitem(gymnasium.registry, name, EnvSpec(name, entry_point, kwargs=kwargs))

    return register


def returns(environment, n_episodes=3, **options):
    return td.act(RULE, environment, td.Tabular(), n_episodes, seed=0, **options).returns.values


@pytest.mark.slow
def test_another_process_makes_the_same_environments(register):
    import loky

    register("Mine-v0", pay=5)
    register("FrozenLake-v1", pay=5)
    register("Outer-v0", lambda: gymnasium.make("FrozenLake-v1"))
    register("Unrelated-v0", handle=threading.Lock())
    with pytest.warns(UserWarning, match="latest version"):
        tasks = [GymTask("Mine", None)]
    sources = [
        "Mine-v0",
        "math:Mine-v0",
        "FrozenLake-v1",
        "Outer-v0",
        lambda: gymnasium.make("Mine-v0"),
        lambda: gymnasium.make(gymnasium.spec("FrozenLake-v1")),
        lambda: Bandit(5, threading.Lock()),
        TimeLimit(changed(Rebuilt(), 5), 9),
        Rebuilt(5, engine=True),
    ]
    tasks += [GymTask(source, None) for source in sources]

    def pays():
        return [task.fresh().unwrapped.pay for task in tasks], "Mine-v0" in gymnasium.registry

    with loky.ProcessPoolExecutor(1) as executor:
        assert executor.submit(pays).result() == ([5] * len(tasks), False)


@pytest.mark.slow
def test_workers_and_clusters_play_an_id_of_ones_own(register):
    from distributed import Client

    register("Mine-v0", lambda: Bandit(5, threading.Lock()))
    assert (returns("Mine-v0", 3000, runs=4, workers=2) == 5).all()
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        assert (returns("Mine-v0", runs=4, client=client) == 5).all()


def test_a_function_may_register_its_environment(monkeypatch):
    def make():
        if "Late-v0" not in gymnasium.registry:
            gymnasium.register("Late-v0", Bandit, kwargs={"pay": 5})
        return gymnasium.make("Late-v0")

    assert (returns(make) == 5).all()
    assert gymnasium.registry.pop("Late-v0").kwargs == {"pay": 5}


@pytest.mark.parametrize("kind", [Bandit, Rebuilt])
def test_copies_keep_changes_and_leave_the_instance_alone(kind, register):
    register("Mine-v0", kind)
    for environment in (changed(kind(), 5), changed(gymnasium.make("Mine-v0"), 5)):
        assert (returns(environment, runs=2) == 5).all()
        assert environment.unwrapped.pulls == 0


def test_a_wrappers_function_sees_its_own_copy():
    inner = Bandit()
    assert returns(TransformReward(inner, lambda _: inner.pulls), runs=2).tolist() == [[1, 2, 3]] * 2


def test_copying_leaves_a_scripts_class_alone():
    resets = []

    class Counted(Bandit):
        def reset(self, **options):
            resets.append(options["seed"] is not None)
            return super().reset(**options)

    returns(Counted())
    assert resets == [True, False, False]


def test_an_unchanged_instance_with_an_engine_is_made_again(register):
    register("Mine-v0", Rebuilt, pay=5, engine=True)
    environment = gymnasium.make("Mine-v0")
    environment.reset(seed=1)
    assert (returns(environment) == 5).all()


def test_an_instance_that_cannot_be_copied_is_refused():
    retuned = Rebuilt(engine=True)
    retuned.handle["gravity"] = 2
    for environment in (Bandit(handle=threading.Lock()), changed(Rebuilt(engine=True), 5), retuned):
        with pytest.raises(td.InputError, match=r"cannot be copied .*lock.* Pass a function"):
            returns(TimeLimit(environment, 9))


def test_a_function_must_make_a_new_environment():
    shared = Bandit()
    with pytest.raises(td.InputError, match="a new environment each time"):
        returns(lambda: shared)
    with pytest.raises(td.InputError, match="environment must be"):
        returns(lambda: 3)


def test_checkpoints_tell_environments_apart(register, tmp_path):
    register("Outer-v0", lambda: gymnasium.make("Mine-v0"))
    for pay in (1, 2, 1):
        register("Mine-v0", lambda pay=pay: Bandit(pay))
        for source in ("Mine-v0", "Outer-v0", lambda: gymnasium.make("Mine-v0"), changed(Rebuilt(), pay)):
            assert (returns(source, checkpoint=tmp_path) == pay).all()
    assert len(list(tmp_path.iterdir())) == 8


def test_a_checkpoint_refuses_what_it_cannot_tell_apart(tmp_path):
    lock = threading.Lock()
    with pytest.raises(td.InputError, match="uses a lock"):
        returns(lambda: Bandit(handle=lock), checkpoint=tmp_path)


def test_a_scripts_own_class_has_the_same_identity_each_time_it_runs():
    script = """
import gymnasium, hashlib, sys
from tdneuron.tasks.gym_sources import Factory, Snapshot, identity
class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)
    pay = int(sys.argv[1])
    def close(self): super().close()
gymnasium.register("Mine-v0", Mine)
for source in (Factory("Mine-v0"), Snapshot(gymnasium.make("Mine-v0"))):
    source.make()
    print(hashlib.sha256(identity(source)).hexdigest())
"""
    first, again, other = (
        subprocess.check_output([sys.executable, "-c", script, pay]).split() for pay in "112"
    )
    assert first == again
    assert not set(first) & set(other)
