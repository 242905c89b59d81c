"""A compiled kernel is never reused for source that has changed."""

import ast
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import hingeon.core.warm
from tests.servers import environment

CORE = Path(hingeon.core.__file__).parent


def test_a_change_in_another_file_is_compiled_in(tmp_path):
    core = tmp_path / "copy_of_core"
    shutil.copytree(CORE, core, ignore=shutil.ignore_patterns("__pycache__"))
    header = "from copy_of_core.engines.jit import kernel\n"
    (core / "user.py").write_text(f"{header}from .base import K\n@kernel\ndef f(): return K\n")
    command = [sys.executable, "-Bc", "from copy_of_core.user import f; print(f())"]
    for value in (1, 2):
        (core / "base.py").write_text(f"{header}K = {value}\n")
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment())) == value


def test_kernels_read_only_from_files_that_the_edition_covers():
    sources = set()
    for name, module in list(sys.modules.items()):
        if not name.startswith("hingeon.core."):
            continue
        codes = [v.py_func.__code__ for v in vars(module).values() if isinstance(v, Dispatcher)]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
        read = {word for code in codes for word in code.co_names}
        for node in ast.parse(inspect.getsource(module)).body if read else ():
            if isinstance(node, ast.ImportFrom) and read & {each.name for each in node.names}:
                sources.add(node.module)
    ours = [sys.modules[name] for name in sources if name.startswith("hingeon")]
    assert len(ours) > 3
    for text in map(inspect.getsource, ours):
        assert "from numba" in text or "engines.jit" in text
