"""Recordings, written into groups made to size. A StateMonitor's size would be compiled in.

`writers` maps each monitor's name to the group that writes it. A monitor whose log has no members is switched off.
"""

from collections.abc import Collection, Iterator

from tdneuron.backends.schedule import Circuit, link_for_writing


def monitor_slots(writers: dict[str, str], group: str) -> str:
    """The equations for where a group writes next in each of its monitors."""
    return "".join(f"{name}_slot : integer\n" for name, writer in writers.items() if writer == group)


def variants(circuit: Circuit, record: Collection[str], name: str) -> Iterator[bool]:
    """For an operation that does more if `name` is recorded: add it once for each answer, and one of them will run."""
    if name not in record:
        yield False
        return
    for is_recorded in (False, True):
        with circuit.switched(f"{name}_log", on=is_recorded):
            yield is_recorded


class Monitors:
    def __init__(self, circuit: Circuit, writers: dict[str, str]) -> None:
        self.circuit, self.writers = circuit, writers
        for name, writer in self.writers.items():
            log = circuit.group(f"{name}_log", "entry : 1", circuit["transitions"])
            link_for_writing(circuit[writer], log, f"{name}_slot", **{f"{name}_entry": "entry"})
            circuit.switch([f"{writer}.{name}_slot"], f"{name}_log")
            circuit.outputs.append(f"{name}_log.entry")

    def write(self, name: str, expression: str, clock: object) -> None:
        if name in self.writers:
            code = f"{name}_slot = {name}_slot + N\n{name}_entry = {expression}"
            with self.circuit.switched(f"{name}_log"):
                self.circuit.then(f"log_{name}", self.circuit[self.writers[name]], code, clock)
