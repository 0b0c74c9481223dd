"""Builds the compiled modules through CMakeLists.txt."""

import importlib.util
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

# A venv that is not activated has its CMake off the PATH.
CMAKE = [sys.executable, "-m", "cmake"] if importlib.util.find_spec("cmake") else ["cmake"]
REQUIRED = os.environ.get("OPEN_SPIEL_VEC_REQUIRE_COMPILED")


class CMakeBuild(build_ext):
    def build_extensions(self) -> None:
        with tempfile.TemporaryDirectory() as self.cmake_folder:
            super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        """Each module is built alone, so that the kernels survive a bridge that fails to build."""
        output = Path(self.get_ext_fullpath(ext.name)).resolve()
        output.unlink(missing_ok=True)  # A failed build must not ship an earlier one's module.
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
        configure = [
            *("-S", str(Path(__file__).resolve().parent), "-B", self.cmake_folder),
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={output.parent}",
            "-DOSV_TESTS=OFF",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        target = ext.name.rpartition(".")[2]
        build = ["--build", self.cmake_folder, "--parallel", jobs, "--target", target]
        build += ["--config", "Release"]
        try:
            subprocess.run([*CMAKE, *configure], check=True)
            subprocess.run([*CMAKE, *build], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            has_compiler = Path(self.cmake_folder, "compiler-works").exists()
            if target == "_compiled" and has_compiler and REQUIRED != "0":
                sys.exit(  # setuptools would let a CompileError pass, and pip would hide it.
                    f"The C++20 compiler works, but {ext.name} failed to build, for the reason "
                    f"above. To install without it, and step far more slowly, set "
                    f"OPEN_SPIEL_VEC_REQUIRE_COMPILED=0."
                )
            raise CompileError(f"slower engines will serve without {ext.name}: {error}") from error


setup(
    ext_modules=[
        Extension(f"open_spiel_vec.{name}", sources=[], optional=REQUIRED != "1")
        for name in ["_compiled", *["_bridge"] * (sys.platform != "win32")]
    ],
    cmdclass={"build_ext": CMakeBuild},
)
