"""Builds the optional compiled engines through CMakeLists.txt."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        output = Path(self.get_ext_fullpath(ext.name)).resolve()
        output.unlink(missing_ok=True)  # A failed build must not ship an earlier one's module.
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
        with tempfile.TemporaryDirectory() as build:
            configure = [
                *("cmake", "-S", str(Path(__file__).resolve().parent), "-B", build),
                f"-DPython_EXECUTABLE={sys.executable}",
                f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={output.parent}",
                *shlex.split(os.environ.get("CMAKE_ARGS", "")),
            ]
            try:
                subprocess.run(configure, check=True)
                subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                raise CompileError(f"only the Python engine will be available: {error}") from error


compiled = Extension(
    "open_spiel_vec._compiled",
    sources=[],
    optional=os.environ.get("OPEN_SPIEL_VEC_REQUIRE_COMPILED") != "1",
)
setup(ext_modules=[compiled], cmdclass={"build_ext": CMakeBuild})
