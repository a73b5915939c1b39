"""The pathway from the error cell to the synapses, where δ is delayed by d and then cleared slowly:

    τ d(dopamine)/dt = broadcast(t - d) - dopamine

The delay is a ring with a member for each time step, so its length is data. Within a step a linear synapse's trace
is a constant plus an exponential. So the synapses are given the held δ, and if they run freely the impulse too, that
does to such a trace just what the dopamine would. That is exact for any d, τ and dt.
"""

import math
from typing import Any

import numpy as np
from scipy.special import exprel

from tdneuron.checks import Floats

# What the dopamine of a time step is made of: its level as the step starts, the δ that arrives early and late in
# the step, and the impulse between those two, divided by dt.
SOURCES = ("level", "early", "late", "kick")
RESULTS = ("next", "mean", "heard")
SHARES = tuple(f"bio_{result}_of_{source}" for result in RESULTS for source in SOURCES)
RING = "bio_sent : 1\nbio_sent_impulse : 1"
AT_ONCE = 1e200  # 1/τ, in Hz, where there is no clearance
SLOWEST = 1e-5  # the least k dt at which an exponential can be told from a constant


def equations(continuous: bool) -> str:
    """For the error cell. `dopamine` is the mean over a time step."""
    unit = "Hz" if continuous else "1"
    text = f"dopamine : {unit}\nbio_heard : {unit}\nbio_impulse : 1\nbio_level : 1\nbio_early : 1\n"
    return text + "bio_head : integer\nbio_tail : integer\nbio_ring_size : integer\n"


def connect(error_cell: Any, ring: Any) -> None:
    from tdneuron.backends.schedule import link, link_for_writing

    link_for_writing(error_cell, ring, "bio_head", bio_sent="bio_sent", bio_sent_impulse="bio_sent_impulse")
    link(error_cell, ring, "bio_tail", bio_late="bio_sent", bio_kick="bio_sent_impulse")


def send(continuous: bool) -> str:
    """At each time step. An impulse is sent once."""
    code = "bio_head = (bio_head + N) % bio_ring_size\nbio_tail = (bio_head + N) % bio_ring_size\n"
    code += "bio_intact = int(t/second < bio_silent_from)\n"
    if not continuous:
        return code + "bio_sent = bio_intact*broadcast\n"
    return f"""{code}
    bio_sent = bio_intact*broadcast*second
    bio_sent_impulse = bio_intact*broadcast_impulse*second/dt
    broadcast_impulse = 0
    """


def receive(continuous: bool) -> str:
    """After `send`."""
    unit, sources = ("*Hz", SOURCES) if continuous else ("", SOURCES[:-1])
    after, mean, heard = (
        " + ".join(f"bio_{result}_of_{source}*bio_{source}" for source in sources) for result in RESULTS
    )
    code = f"dopamine = ({mean}){unit}\nbio_heard = ({heard}){unit}\n"
    code += "bio_impulse = (dopamine - bio_heard)*dt\n" if continuous else ""
    return code + f"bio_level = {after}\nbio_early = bio_late\n"


def ring_length(delay: float, dt: float) -> int:
    return math.floor(delay / dt + 1e-9) + 1


def ring_values(delay: float, dt: float, learners: int) -> dict[str, Any]:
    return {
        "bio_head": np.arange(learners),
        "bio_ring_size": np.full(learners, learners * ring_length(delay, dt)),
    }


def shares(delay: float, tau: float, trace_rate: Floats, dt: float, continuous: bool) -> dict[str, Floats]:
    """Each of `SHARES`, for a trace that decays at each of these rates."""
    early = delay - (ring_length(delay, dt) - 1) * dt
    early = early if early > 1e-9 * dt else 0.0
    late, clearance = dt - early, 1 / tau if tau else AT_ONCE
    level, first, second, kick = np.eye(len(SOURCES))[:, :, None]
    between = first + (level - first) * math.exp(-clearance * early) + kick * dt * clearance

    def integral(rate: Any, span: float) -> Any:
        return span * exprel(-rate * span)

    def weighted(rate: Any) -> Any:
        """∫ dopamine exp(-rate t) dt over the step."""
        before = first * integral(rate, early) + (level - first) * integral(rate + clearance, early)
        after = second * integral(rate, late) + (between - second) * integral(rate + clearance, late)
        return before + np.exp(-rate * early) * after

    total = weighted(np.zeros(1))
    if continuous:
        rate = np.where(np.abs(trace_rate) * dt < SLOWEST, SLOWEST / dt, trace_rate)
        heard = (total - weighted(rate)) / (dt - integral(rate, dt))
    else:
        heard = weighted(trace_rate) / integral(trace_rate, dt)
    results = (second + (between - second) * math.exp(-clearance * late), total / dt, heard)
    return dict(zip(SHARES, (row + 0 * trace_rate for each in results for row in each), strict=True))
