"""Set the project up in `.venv`, with torch's CPU build, then run the demo, napari or the tests."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PIP = [PROGRAMS / "python", "-m", "pip", "install", "--quiet"]
CPU_TORCH = "torch==2.13.0+cpu"
TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
WINDOW_PACKAGES = """
    xvfb xauth libgl1 libegl1 libgl1-mesa-dri libglib2.0-0 libfontconfig1 fonts-dejavu-core
    libdbus-1-3 libxkbcommon-x11-0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-xinerama0 libxcb-shape0 libxcb-cursor0
"""
BROWSER_PACKAGES = ["chromium", "chromium-driver"]
JOBS = {  # the extra that each needs, and its command
    "demo": ("", ["flim-mbnet", "demo"]),
    "napari": ("[all]", ["napari", "--with", "napari-flim-mbnet", "Count from markers"]),
    "test": ("[test]", ["pytest", "--numprocesses", "2", "--dist", "loadfile"]),
}


def succeeds(command: list) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def install_system_packages(packages: list[str]) -> None:
    """Only on Debian and Ubuntu."""
    if not shutil.which("apt-get") or succeeds(["dpkg", "--status", *packages]):
        return
    print("Installing the system packages:", *packages, flush=True)
    apt = ["apt-get", "-qq"] if os.geteuid() == 0 else ["sudo", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--yes", *packages], check=True)


def install(extra: str) -> None:
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    # Only on Linux is the usual build of torch the CUDA one, of several gigabytes.
    if sys.platform == "linux" and not succeeds([*PIP, "--no-deps", CPU_TORCH]):
        subprocess.run([*PIP, "--no-deps", "--index-url", TORCH_INDEX, CPU_TORCH], check=True)
    subprocess.run([*PIP, "--editable", f".{extra}"], cwd=ROOT, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("more", nargs=argparse.REMAINDER, help="passed on to the job")
    options = parser.parse_args()
    extra, (program, *arguments) = JOBS[options.job]
    if extra:
        install_system_packages(WINDOW_PACKAGES.split())
    # Ubuntu has Chromium only as a snap. Without a browser, the report's test is skipped.
    if (
        options.job == "test"
        and shutil.which("apt-cache")
        and succeeds(["apt-cache", "show", BROWSER_PACKAGES[-1]])
    ):
        install_system_packages(BROWSER_PACKAGES)
    install(extra)
    folder = ROOT if options.job == "test" else None
    return subprocess.run([PROGRAMS / program, *arguments, *options.more], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
