"""Compile a blueprint into a Brian2 standalone binary that serves every size of job. `standalone.py` runs this.

Brian2 compiles in each group's size and the run's duration. So the network is generated at size 1 and run
for no time, and code added to `main` then resizes its arrays, fills them from a file, and runs it in earnest.
"""

import json
import os
import pickle
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import brian2
import numpy as np
from brian2.codegen.cpp_prefs import get_compiler_and_args
from brian2.core.variables import ArrayVariable, DynamicArrayVariable

from tdneuron.backends import standalone_spikes
from tdneuron.backends.schedule import Circuit

PROJECT = Path("project")
INCLUDE = re.compile(r"^\s*#include.*\n", re.MULTILINE)
OPERATION = re.compile(r"^void (_\w+)\(\)", re.MULTILINE)
READ_TIME = re.compile(r"\bcurrent = std::(clock|chrono::high_resolution_clock::now)\(\);")

EXCHANGE = """
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>
#ifdef __linux__
#include <sys/mman.h>
#endif
namespace exchange {
inline void need(bool holds, const char* what) { if (!holds) { std::fputs(what, stderr); std::exit(1); } }
template <class T> T next(std::FILE* file) {
    T value;
    need(std::fread(&value, sizeof(T), 1, file) == 1, "Its input was cut short.");
    return value;
}
// One more than asked for, since a group's list of events ends with their count.
template <class T> void resize(T*& array, size_t n) {
    array = static_cast<T*>(std::calloc(n + 1, sizeof(T)));
    need(array, "It ran out of memory.");
#ifdef MADV_HUGEPAGE  // as NumPy does: faulting in a long tape page by page costs as much as reading it
    const uintptr_t start = reinterpret_cast<uintptr_t>(array), page = (start + 4095) & ~uintptr_t(4095);
    if (n * sizeof(T) >= (1 << 22)) madvise(reinterpret_cast<void*>(page), start + n * sizeof(T) - page, MADV_HUGEPAGE);
#endif
}
template <class T> void resize(std::vector<T>& array, size_t n) { array.resize(n); }
struct Array { const void* data; size_t item; int64_t n; std::FILE* spool; };
std::vector<Array> arrays;  // every input, in order
std::vector<std::vector<Array>> spools;  // for each clock
void open_spools(size_t n_clocks, std::FILE* file) {
    spools.resize(n_clocks);
    for (int64_t k = 0, n = next<int64_t>(file); k < n; k++) {
        Array array = arrays[next<int64_t>(file)];
        array.spool = std::fopen(("spool_" + std::to_string(k)).c_str(), "wb");
        need(array.spool && std::fwrite(&array.n, 8, 1, array.spool) == 1, "The temporary folder is full.");
        spools[next<int64_t>(file)].push_back(array);
    }
}
template <int clock> void spool() {
    for (const Array& each : spools[clock])
        need(std::fwrite(each.data, each.item, each.n, each.spool) == each.n, "The temporary folder is full.");
}
template <class T> bool all(const T* flags, size_t n) {
    static size_t settled = 0;  // a flag that is up stays up
    while (settled < n && flags[settled]) settled++;
    return settled == n;
}
template <class T> void load(T* array, size_t n, std::FILE* file) {
    arrays.push_back({array, sizeof(T), int64_t(n), nullptr});
    const size_t given = next<int64_t>(file);
    need(given == 0 || given == n, "An input has the wrong length.");
    need(std::fread(array, sizeof(T), given, file) == given, "Its input was cut short.");
}
template <class T> void save(const T* array, int64_t n, std::FILE* file) {
    const bool whole = std::fwrite(&n, 8, 1, file) == 1 && std::fwrite(array, sizeof(T), n, file) == n;
    need(whole, "The temporary folder is full.");
}
}
"""


def build(blueprint: Any, preferences: dict[str, Any], binary: Path, manifest: Path) -> None:
    brian2.prefs.reset_to_defaults()
    brian2.prefs.update(preferences)
    brian2.prefs["core.stop_on_keyboard_interrupt"] = False  # Ctrl-C must not pass for the end of a run
    brian2.set_device("cpp_standalone", build_on_run=False)
    device = brian2.get_device()

    sizes: dict[str, int] = defaultdict(lambda: 1)
    circuit = blueprint.wire(sizes)
    # Data gives the size of each group that asked for one, and connects the synapses that the blueprint did not.
    resizable = [name for name in circuit.objects if name in sizes]
    for name, each in circuit.objects.items():
        if isinstance(each, brian2.Synapses) and not each._connect_called:
            each.connect(False)
            resizable.append(name)
    device.insert_code("main", _read_sizes(resizable))
    circuit.network.run(0 * brian2.second, namespace={})
    inputs = _inputs(circuit)
    device.insert_code("main", _main(circuit, resizable, inputs))
    device.build(directory=str(PROJECT), compile=False, run=False)
    _make_sizes_data(device, circuit, resizable)
    _switch_operations(circuit)
    _join_sources(resizable)
    device.compile_source(str(PROJECT), get_compiler_and_args()[0], debug=False, clean=False)

    dtypes = {key: np.dtype(circuit.variable(key).dtype).name for key in (*inputs, *circuit.outputs)}
    described = {
        "sizes": resizable,
        "clocks": _clocks(circuit),
        "inputs": {key: dtypes[key] for key in inputs},
        "outputs": {key: dtypes[key] for key in circuit.outputs},
    }
    manifest.write_text(json.dumps(described))
    shutil.copy(PROJECT / ("main.exe" if os.name == "nt" else "main"), binary)


def _inputs(circuit: Circuit) -> list[str]:
    """Every array that a group or a clock owns."""
    return [
        f"{owner_name}.{name}"
        for owner_name, owner in circuit.objects.items()
        if isinstance(owner, brian2.NeuronGroup | brian2.Synapses | brian2.Clock)
        for name, variable in owner.variables.items()
        if isinstance(variable, ArrayVariable)
        and variable.owner.name == owner.name
        and (name == variable.name or name in ("i", "j"))
    ]


def _clocks(circuit: Circuit) -> list[str]:
    return [name for name, each in circuit.objects.items() if isinstance(each, brian2.Clock)]


def _read_sizes(resizable: list[str]) -> str:
    """Before the network is put together, though the sizes must stay at 1 until it has run for no time."""
    lines = ['std::FILE* in = std::fopen("inputs", "rb");']
    names = ["seed", *(f"given_size_of_{name}" for name in resizable)]
    return "\n".join(lines + [f"const int64_t {name} = exchange::next<int64_t>(in);" for name in names])


def _condition(circuit: Circuit, key: str) -> str:
    if key not in circuit.switches:
        return ""
    groups, on = circuit.switches[key]
    members = " + ".join(f"given_size_of_{each}" for each in groups)
    return f"if ({members} {'>' if on else '=='} 0) "


def _switch_operations(circuit: Circuit) -> None:
    """An operation that is switched off never joins the network, and so costs nothing."""
    source = (PROJECT / "main.cpp").read_text()
    for key in circuit.switches.keys() & circuit.objects.keys():
        joining = re.compile(rf"{circuit.network.name}\.add\(&\w+, _run_{circuit[key].codeobj.name}\);")
        source = _edited(source, joining, _condition(circuit, key) + r"\g<0>")
    (PROJECT / "main.cpp").write_text(source)


def _main(circuit: Circuit, resizable: list[str], inputs: list[str]) -> str:
    def array(key: str) -> str:
        return brian2.get_device().get_array_name(circuit.variable(key), access_data=False)

    def data_and_length(key: str) -> str:
        variable, owner = circuit.variable(key), key.split(".")[0]
        if isinstance(variable, DynamicArrayVariable):
            return f"{array(key)}.data(), {array(key)}.size()"
        return f"{array(key)}, {f'size_of_{owner}' if owner in resizable and not variable.scalar else variable.size}"

    lines = [f"size_of_{name} = given_size_of_{name};" for name in resizable]
    lines += ["const double seconds = exchange::next<double>(in);"]
    for key in inputs:
        owner, name = key.split(".")
        if owner in resizable and name == "N":  # synapses keep their number in an array
            lines.append(f"{array(key)}[0] = size_of_{owner};")
        elif owner in resizable and not circuit.variable(key).scalar and not name.startswith("N_"):
            lines.append(f"{_condition(circuit, key)}exchange::resize({array(key)}, size_of_{owner});")
    lines += [f"exchange::load({data_and_length(key)}, in);" for key in inputs]
    lines += standalone_spikes.preparations(circuit, resizable)
    lines += ["for (auto& generator : _random_generators) generator.seed(seed);"]
    network, clocks = circuit.network.name, [circuit[name].name for name in _clocks(circuit)]
    lines += [f"exchange::open_spools({len(clocks)}, in);"]
    for k, clock in enumerate(clocks):
        lines += [f"if (!exchange::spools[{k}].empty()) {network}.add(&{clock}, exchange::spool<{k}>);"]
    if circuit.until:
        stop = f"Network::_globally_stopped = exchange::all({data_and_length(circuit.until)});"
        lines += [f"{network}.add(&{circuit[circuit.until.split('.')[0]].clock.name}, [] {{ {stop} }});"]
    lines += [f"{network}.run(seconds, NULL, 0);"]
    lines += [f"_run_{operation.codeobj.name}();" for operation in circuit.finale]
    lines += ['std::FILE* out = std::fopen("outputs", "wb");']
    lines += [f"exchange::save({data_and_length(key)}, out);" for key in circuit.outputs]
    lines += ['exchange::need(std::fflush(NULL) == 0, "The temporary folder is full.");', "std::_Exit(0);"]
    return "\n".join(lines)


def _make_sizes_data(device: Any, circuit: Circuit, resizable: list[str]) -> None:
    """Replace the sizes that each loop has as constants with variables that `main` sets."""
    for code_object in device.code_objects.values():
        counted = {"_num_group_idx": code_object.variables.get("_group_idx")}
        if not isinstance(code_object.owner, brian2.Synapses):  # which keep their number in an array
            counted["N"] = code_object.variables.get("N")
        path = PROJECT / "code_objects" / f"{code_object.name}.cpp"
        for constant, variable in counted.items():
            owner = code_object.owner if constant == "N" or variable is None else variable.owner
            if variable is None or circuit.key_of(owner) not in resizable:
                continue
            sized = rf"const \1 {constant} = size_of_{circuit.key_of(owner)};"
            path.write_text(_edited(path.read_text(), re.compile(rf"const (\w+) {constant} = 1;"), sized))
        for constant, (was, size) in standalone_spikes.sized_constants(
            code_object, circuit, resizable
        ).items():
            path.write_text(
                _edited(path.read_text(), re.compile(f" {constant} = {was};"), f" {constant} = {size};")
            )


def _join_sources(resizable: list[str]) -> None:
    """Move the operations into one file, and what runs once into another: headers are most of a file's cost.

    Each operation has its own copy of Brian2's helpers, so each gets a namespace.
    """
    headers, bodies = [], []
    paths = sorted((PROJECT / "code_objects").glob("*.cpp"))
    for path in paths:
        source = _taken(path)
        headers += _found(source, INCLUDE)
        bodies.append(f"namespace of_{path.stem} {{\n{_edited(source, INCLUDE, '')}\n}}\n")
        bodies += [f"void {name}() {{ of_{path.stem}::{name}(); }}\n" for name in _found(source, OPERATION)]
    declared = [f"extern long size_of_{name};\n" for name in resizable]
    # Asking the system for the time, at every step, would cost more than a small circuit's step does.
    network = _edited(_taken(PROJECT / "network.cpp"), READ_TIME, "current = start;")
    paths[0].write_text("".join([*dict.fromkeys(headers), network, *declared, *bodies]))

    defined = [f"long size_of_{name} = 1;\n" for name in resizable]
    run_once = [_taken(PROJECT / f"{name}.cpp") for name in ("objects", "run", "main")]
    (PROJECT / "main.cpp").write_text(
        "".join(['#pragma GCC optimize("O0")\n', EXCHANGE, *defined, *run_once])
    )


def _found(source: str, pattern: re.Pattern[str]) -> list[str]:
    if matches := pattern.findall(source):
        return matches
    raise RuntimeError(f"The C++ of Brian2 {brian2.__version__} has nothing like {pattern.pattern}.")


def _edited(source: str, pattern: re.Pattern[str], replacement: str) -> str:
    _found(source, pattern)
    return pattern.sub(replacement, source)


def _taken(path: Path) -> str:
    source = path.read_text()
    path.write_text("")
    return source + "\n"


if __name__ == "__main__":
    build(*pickle.load(sys.stdin.buffer))
