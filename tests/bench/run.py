"""Measures three hosts, and prints each figure beside its target. Use an idle machine."""
import argparse
import dataclasses
import json
import os
import sys
from contextlib import closing
from typing import Optional

import failover  # noqa: F401 (it registers rows)
import scale  # noqa: F401
import speed  # noqa: F401
import units
from figures import ROWS, Figure
from rig.builds import Layers
from rig.scratch import Scratch
from subject import Coord

LINE = "{:11}{:64}{:>13}{:>13}{:>15}  {}"


def amount(value: Optional[float], unit: str) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def show(name: str, figure: Figure) -> str:
    bound = "" if figure.target is None else ">= " if figure.unit == "/s" else "<= "
    median, p99, target = (amount(value, figure.unit) for value in (figure.median, figure.p99, figure.target))
    return LINE.format(name, figure.title, median, p99, bound + target,
                       "" if figure.met else "MISSED").rstrip()


def measure(name: str, layers: Layers, options: argparse.Namespace) -> bool:
    try:
        with closing(Coord(layers, ROWS[name].settings, options.bus)) as subject:
            subject.boot()
            for figure in ROWS[name].measure(subject):
                print(json.dumps({"row": name, **dataclasses.asdict(figure)}) if options.json
                      else show(name, figure), flush=True)
    except (AssertionError, TimeoutError) as error:
        print(f"{name} could not be measured: {error}", file=sys.stderr)
        return False
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    usual = [name for name, row in ROWS.items() if row.by_default]
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: all of {', '.join(usual)}; only if "
                        f"named: {', '.join(name for name in ROWS if name not in usual)}")
    parser.add_argument("--duration", type=int, default=units.overload_seconds, metavar="SECONDS",
                        help="of the row overload (default: %(default)s)")
    parser.add_argument("--bus", default="dbus-daemon", choices=["dbus-daemon", "dbus-broker"])
    parser.add_argument("--json", action="store_true", help="print one JSON object for each figure")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]}; there are: {', '.join(ROWS)}")
    if os.geteuid() != 0:
        parser.error("the hosts are containers, which need root; run it with sudo")

    units.overload_seconds = options.duration
    if not options.json:
        print(LINE.format("ROW", "FIGURE", "MEDIAN", "P99", "TARGET", "").rstrip())
    with closing(Scratch()) as scratch:
        layers = Layers(scratch.directory)
        measured = [measure(name, layers, options) for name in options.rows or usual]
    return 0 if all(measured) else 1


if __name__ == "__main__":
    sys.exit(main())
