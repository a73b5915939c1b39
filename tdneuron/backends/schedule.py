"""A Brian2 network whose operations run in the order in which they are written down."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from brian2 import BrianObject, Clock, CodeRunner, Network, NetworkOperation, NeuronGroup, second
from brian2.core.variables import Variables

# Brian2's own indices, for `link`: a member's own number, and a synapse's two cells.
SAME, PRE, POST = "_idx", "_presynaptic_idx", "_postsynaptic_idx"


class Circuit:
    """Groups, clocks and operations by name. Objects added to `network` run after these, unless told otherwise.

    Left to itself, Brian2 orders the operations of one slot by their names, and lets a summed variable lag
    its inputs by a step. So each operation here has a place of its own.
    """

    def __init__(self, sizes: Mapping[str, int], name: str = "td") -> None:
        self.sizes, self.prefix = sizes, f"{name}_"  # Brian2's names must not clash with a user's
        self.network = Network(name=f"{name}_circuit")
        self.objects: dict[str, Any] = {}
        self.finale: list[CodeRunner] = []  # run once more, after the last time step
        self.outputs: list[str] = []  # each "group.variable" to read back
        self.until: str | None = None  # a boolean that, once true for all its group, ends the run
        self.switches: dict[str, tuple[tuple[str, ...], bool]] = {}  # see `switch`
        self._places = 0

    def __getitem__(self, name: str) -> Any:
        return self.objects[name]

    def variable(self, key: str) -> Any:
        """The Brian2 variable called "owner.name"."""
        owner, name = key.split(".")
        return self.objects[owner].variables[name]

    def array(self, key: str) -> Any:
        """On a runtime device, that variable's own array, which may be changed in place during a run."""
        return self.variable(key).get_value()

    def key_of(self, brian_object: Any) -> str:
        return brian_object.name.removeprefix(self.prefix)

    def clock(self, name: str, seconds: float = 1.0) -> Clock:
        """A clock whose dt may be data: the variable "NAME.dt"."""
        self.objects[name] = Clock(seconds * second, name=self.prefix + name)
        return self.objects[name]

    def add(self, brian_object: BrianObject) -> Any:
        self.objects[self.key_of(brian_object)] = brian_object
        self.network.add(brian_object)
        return brian_object

    def group(self, name: str, equations: Any, clock: Clock, **options: Any) -> Any:
        """A group whose size is `sizes[name]`."""
        options = {"clock": clock, "name": self.prefix + name, "namespace": {}} | options
        return self.add(NeuronGroup(self.sizes[name], equations, **options))

    def adopt(self, group: Any) -> None:
        """Name a group that another object made and runs. Its size must be in `sizes` too."""
        assert len(group) == self.sizes[self.key_of(group)]
        self.objects[self.key_of(group)] = group

    def then(self, name: str, group: Any, code: str, clock: Clock, only: Any = None) -> Any:
        """Next, run any `code` on all of `group`, or on the members listed by the Brian2 variable `only`."""
        if not flush_left(code):
            return None
        # The second template is the one behind `group.w[indices] = "…"`: an event, with no spike queue to pay for.
        template = "stateupdate" if only is None else "group_variable_set"
        runner = CodeRunner(group, template, flush_left(code), clock=clock, name=self.prefix + name)
        if only is not None:
            runner.variables = Variables(runner)
            runner.variables.add_reference("_group_idx", only.owner, only.name)
        self.place(runner)
        return self.add(runner)

    def then_on(self, event: str, group: Any, code: str, clock: Clock) -> None:
        """Next, run `code` on the members for which one of the group's events holds."""
        group.run_on_event(event, flush_left(code))
        operations = group.thresholder[event], group.resetter[event]
        for operation in operations:
            operation._clock = clock  # Brian2 gives them the group's
        self.place(*operations)

    def then_integrate(self, *groups: Any) -> None:
        """Next, advance these groups' differential equations by a time step."""
        self.place(*(group.state_updater for group in groups))

    def call(self, name: str, function: Callable[[], None], clock: Clock, before: str | None = None) -> None:
        """On a runtime device, call Python just ahead of an operation, or else at the end of the time step."""
        place = {"when": "end"} if before is None else {"when": "start", "order": self[before].order - 5}
        self.add(NetworkOperation(lambda: function(), clock=clock, name=self.prefix + name, **place))

    def switch(self, keys: Iterable[str], *groups: str, on: bool = True) -> None:
        """Let data decide, and not the compiler: the operations `keys` run only if one of `groups` has members.

        With `on` False, only if none has. A key may also be a synapse's variable, which then takes no memory
        in a binary that has no use for it.
        """
        self.switches |= dict.fromkeys(keys, (groups, on))

    @contextmanager
    def switched(self, *groups: str, on: bool = True) -> Iterator[None]:
        """`switch` the operations that are added in this block."""
        before = set(self.objects)
        yield
        self.switch(self.objects.keys() - before, *groups, on=on)

    def place(self, *operations: BrianObject) -> None:
        """Give the next places to these operations. The gaps between places are free for others."""
        for operation in operations:
            self._places += 10
            operation.when, operation.order = "start", self._places


def link(group: Any, other: Any, index: str, *names: str, **renamed: str) -> None:
    """Let `group` use variables of `other`, from the member that its own variable `index` points to."""
    for here, there in (dict(zip(names, names, strict=True)) | renamed).items():
        group.variables.add_reference(here, other, there, index=index_for(other.variables[there], index))


def index_for(variable: Any, index: str) -> str:
    """A shared variable has only one place to point to."""
    return "0" if variable.scalar else index


def link_for_writing(group: Any, other: Any, index: str, **renamed: str) -> None:
    """As `link`, where members that point to the same place would all write the same value there.

    Brian2 reads linked variables before a block of statements, and writes them after it. So a write goes to
    where `index` points at the end of the block.
    """
    group.variables[index].unique = True
    link(group, other, index, **renamed)


def never_to_run(*objects: Any) -> None:
    for each in objects:
        each._network = "none"  # or Brian2 warns, as it is deleted, that it was left out of the network


def declare(unit: str, *names: str) -> str:
    return "".join(f"{name} : {unit}\n" for name in names)


def flush_left(code: str) -> str:
    return "\n".join(line.strip() for line in code.splitlines() if line.strip())
