"""Makes the pictures in docs/, in two stages, so that the machine with the GPU needs only numpy.

    cargo build --release --examples
    python3 scripts/pictures simulate target/release/examples target/pictures
    python3 scripts/pictures draw target/pictures

That makes gallery.png. The other two pictures come from long runs, which are left out unless they are named:
`--only vortex_1600` for vortex.png, and `--only probes` for dam-break-probes.png. Each takes about two minutes of an
H100. The probes are drawn beside the experiment's data, which must be in the folder CORPUSCLE_REFERENCE_DIR.

Drawing also needs scipy and matplotlib, which scripts/setup installs.
"""

import argparse
import sys
from pathlib import Path

import runs
from data import ROOT


def parse_arguments() -> argparse.Namespace:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("pictures", description=__doc__, formatter_class=formatter)
    stages = parser.add_subparsers(dest="stage", required=True)

    simulate = stages.add_parser("simulate", help="run the examples at once, and keep what the pictures need")
    simulate.add_argument("examples", type=Path, help="the folder with the examples' binaries")
    simulate.add_argument("data", type=Path, help="the folder that gets a file from each run")
    simulate.add_argument("--small", action="store_true", help="use sizes for a trial on a CPU")
    simulate.add_argument("--only", nargs="+", choices=runs.ALL, default=list(runs.GALLERY), help="the runs to make")

    draw = stages.add_parser("draw", help="draw each picture whose data are there")
    draw.add_argument("data", type=Path, help="the folder that simulate has filled")
    draw.add_argument("--output", type=Path, default=ROOT / "docs", help="the folder for the pictures (default: docs)")
    return parser.parse_args()


def draw_all(data: Path, output: Path) -> bool:
    """Returns whether there was anything to draw."""
    # These import matplotlib, which the other stage must do without.
    import gallery
    import plots

    output.mkdir(parents=True, exist_ok=True)
    pictures = {
        "gallery.png": gallery.draw,
        "vortex.png": plots.draw_vortex,
        "dam-break-probes.png": plots.draw_probes,
    }
    has_drawn = False
    for name, draw in pictures.items():
        try:
            draw(data, output / name)
        except FileNotFoundError as error:
            print(f"{name}: left as it is, for lack of {error.filename}")
            continue
        print(f"{name}: {(output / name).stat().st_size / 1e3:.0f} kB")
        has_drawn = True
    return has_drawn


def main() -> int:
    arguments = parse_arguments()
    if arguments.stage == "simulate":
        has_succeeded = runs.simulate(arguments.only, arguments.examples, arguments.data, arguments.small)
    else:
        has_succeeded = draw_all(arguments.data, arguments.output)
    return 0 if has_succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
