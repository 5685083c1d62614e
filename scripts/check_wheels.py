"""Checks that the package installs with no compiler on other systems: every dependency has a wheel.

    python scripts/check_wheels.py [PYTHON_VERSION …]

``pip download --platform`` picks wheels for another system, but still reads environment markers as
this one would. So the markers are evaluated here, and pip is given what that system would ask for.
"""

import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

MANYLINUX = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 32))]
MARKERS = ("os_name", "sys_platform", "platform_system", "platform_machine")
SYSTEMS = {
    ("nt", "win32", "Windows", "AMD64"): ["win_amd64"],
    ("posix", "darwin", "Darwin", "arm64"): ["macosx_14_0_arm64"],
    ("posix", "linux", "Linux", "aarch64"): [f"{tag}_aarch64" for tag in MANYLINUX],
}


def filter_requirements(requirements: list[str], markers: dict[str, str]) -> set[str]:
    """Return the ``requirements`` that apply under ``markers``, without their markers."""
    return {
        requirement.partition(";")[0].strip()
        for requirement in requirements
        if (marker := Requirement(requirement).marker) is None or marker.evaluate(markers)
    }


def find_conditional_requirements(wheel: Path, markers: dict[str, str]) -> set[str]:
    """Return the requirements of ``wheel`` that apply under ``markers`` but not locally."""
    requirements = next(iter(distributions(path=[str(wheel)]))).requires or []
    return filter_requirements(requirements, markers) - filter_requirements(requirements, {})


def download_wheels(
    requirements: list[str], markers: dict[str, str], platforms: list[str]
) -> list[Path]:
    """Download the wheels for ``platforms`` and return their paths. Exit if one is missing."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    pip += [f"--python-version={markers['python_version']}"]
    pip += [f"--platform={platform}" for platform in platforms]
    requested: set[str] = set()
    pending = filter_requirements(requirements, markers)
    with tempfile.TemporaryDirectory() as directory:
        while pending:
            requested |= pending
            if subprocess.run([*pip, "--dest", directory, *sorted(requested)]).returncode:
                sys.exit(f"{platforms[0]} lacks a wheel, so it would need a compiler")
            wheels = sorted(Path(directory).iterdir())
            pending = {
                requirement
                for wheel in wheels
                for requirement in find_conditional_requirements(wheel, markers)
            } - requested
    return wheels


def main() -> None:
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))
    for version in sys.argv[1:] or ["3.14", "3.15"]:
        for system, platforms in SYSTEMS.items():
            markers = dict(zip(MARKERS, system, strict=True))
            markers |= {"python_version": version, "python_full_version": f"{version}.0"}
            wheels = download_wheels(project["project"]["dependencies"], markers, platforms)
            print(f"{platforms[0]}, Python {version}: {len(wheels)} wheels, and nothing to build")


if __name__ == "__main__":
    main()
