"""What a lab's tables call their columns."""

import re

from tdneuron.io.times import TIME_NAMES, unit_of

# In order of preference. Case, spaces, underscores and a unit after the name do not matter.
TIME = (*TIME_NAMES, "session_time", "start")
SAMPLE = (
    "sample",
    "samples",
    "samplenumber",
    "sampleindex",
    "frame",
    "frames",
    "framecounter",
    "framenumber",
)
RATE = ("sampling_rate", "sample_rate", "fs")
NAME = (
    "event",
    "trial_type",
    "event_name",
    "event_type",
    "events",
    "name",
    "label",
    "annotation",
    "behavior",
    "behaviour",
    "key",
    "event_code",
    "event_id",
    "code",
)
STOP = ("stop_time", "end_time", "offset", "offset_time", "stop", "end")
SIZES = ("magnitude", "amount", "size", "volume")
MAGNITUDE = ("magnitude", "amount", "modulation", *(f"reward_{size}" for size in SIZES), "volume", "size")
UNITS_OF_SIZE = ("ul", "ml", "mg")
STATUS = ("status", "state", "value", "level", "edge")

# Words that can only mark an event's start or end. "on" and "off" may also be conditions, as 1 and 0 may.
ON = ("start", "onset", "begin", "rising", "rise", "press", "in", "enter", "entry")
OFF = ("stop", "offset", "end", "falling", "fall", "release", "out", "exit")
INSTANT = ("point", "", "n/a")

# A column such as reward_time holds events. With these words before "time" it is a clock, or an end.
STAMPS = ("time", "times", "timestamp", "timestamps", "onset", "onsets")
CLOCKS = {
    "session",
    "trial",
    "elapsed",
    "system",
    "computer",
    "clock",
    "frame",
    "absolute",
    "relative",
    "unix",
}
CLOCKS |= {"wall", "real", "local", "date", "total", "start", "stop", "end", "offset", "video", "camera"}

# A column with one of these words may say what a reward was worth, unless it also has one of the next.
OF_OUTCOME = {
    *SIZES,
    *STATUS,
    "reward",
    "rewarded",
    "outcome",
    "omitted",
    "omission",
    "delivered",
    "ul",
    "drops",
}
OF_OUTCOME |= {"feedback", "correct", "success", "water", "sucrose", "juice", "pellet", "pellets"}
OF_OTHER = {
    "#",
    "n",
    "num",
    "number",
    "count",
    "total",
    "cumulative",
    "id",
    "index",
    "p",
    "prob",
    "probability",
}
OF_OTHER |= {"side", "port", "delay", "latency", "duration", *STAMPS}


def words(heading: str) -> list[str]:
    """In lower case, from snake_case, camelCase or plain words."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).replace("µ", "u").lower())


def stamped_event(heading: str) -> str | None:
    """The event whose times a column holds, as "reward" for reward_time_ms or "stimOn" for stimOn_times."""
    stem = unit_of(heading)[0]
    *before, last = words(stem) or [""]
    if last not in STAMPS or set(before) <= CLOCKS:
        return None
    return stem[: stem.lower().rindex(last)].rstrip("_ .-")
