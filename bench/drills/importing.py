"""A large CSV file goes through `tidings recipients import`, while memory is watched and `critical` sends are timed."""

import asyncio
import csv
import json
import os
import sys
import time
from pathlib import Path
from random import Random

from bench.drills.findings import Findings
from bench.rig.load import API_KEY
from bench.rig.processes import LOOPBACK, Failure, scratch
from bench.rig.server import open_server
from bench.rig.stopwatch import open_stopwatch, percentile

LAP_GAP = 0.1
LEAST_RATE = 1_000_000 / 70  # Rows a second.
MOST_GROWTH_MB = 20
MOST_CRITICAL_MS = 100
DOMAINS = 5000
PHONES = ("+1415555{:04}", "(202) 555-{:04}", "+44 20 7946 {:04}", "+49 151 2345{:04}", "312.555.{:04}")


async def drill(db_url: str, size: int) -> Findings:
    findings = Findings(f"import: {size:,} recipients from CSV")
    async with open_stopwatch() as stopwatch, open_server(db_url) as server:
        await server.add_recipients(stopwatch.profiles)
        with scratch() as folder:
            _write_people(path := folder / "people.csv", size)
            start, laps, samples = time.monotonic(), [], []
            command = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "tidings", "recipients", "import", path, "--region", "US", "--json"),
                env=os.environ | {"TIDINGS_URL": f"http://{LOOPBACK}:{server.port}", "TIDINGS_API_KEY": API_KEY},
                stdout=asyncio.subprocess.PIPE,
            )
            try:
                while command.returncode is None:
                    laps.append(await stopwatch.lap(server.port, priority="critical"))
                    samples.append((_usage(command.pid), _usage(server.pid)))
                    await asyncio.sleep(LAP_GAP)
            finally:
                if command.returncode is None:
                    command.kill()
                output, _ = await command.communicate()
            seconds = time.monotonic() - start
        if not output:
            raise Failure(f"the import failed, with status {command.returncode}")
        last = await server.get(f"/v1/recipients/user_{size - 1}")

    report = json.loads(output)
    findings.promise(
        (report["created"], report["rejected"], last["name"]) == (size, 0, f"Person {size - 1}"),
        f"{report['created']:,} were created and {report['rejected']:,} rejected",
    )
    findings.promise(
        size / seconds >= LEAST_RATE, f"{seconds:.1f} s: {size / seconds:,.0f}/s (at least {LEAST_RATE:,.0f})"
    )
    for name, usages in zip(("command", "server"), zip(*samples, strict=True), strict=True):
        if not (known := [each for each in usages if each]):
            raise Failure(f"/proc has no figures for the {name}")
        half, peak = (max(memory for memory, _ in part) for part in (known[: len(known) // 2 + 1], known))
        findings.promise(
            peak - half <= MOST_GROWTH_MB,
            f"the {name} peaked at {half:.0f} MB by half way, and {peak:.0f} MB in all (at most {MOST_GROWTH_MB} more)",
        )
        findings.note(f"the {name} took {known[-1][1] - known[0][1]:.1f} s of CPU")
    p50, p99 = percentile(laps, 0.5), percentile(laps, 0.99)
    findings.promise(
        p99 <= MOST_CRITICAL_MS,
        f"critical sends meanwhile: p50 {p50:.1f} ms, p99 {p99:.1f} ms (at most {MOST_CRITICAL_MS}), of {len(laps):,}",
    )
    return findings


def _write_people(path: Path, size: int) -> None:
    random = Random(1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("User ID", "Name", "E-Mail", "Mobile"))
        for n in range(size):
            email = f"person.{n}@company{random.randrange(DOMAINS)}.example"
            writer.writerow((f"user_{n}", f"Person {n}", email, random.choice(PHONES).format(n % 10_000)))


def _usage(pid: int) -> tuple[float, float] | None:
    """Resident megabytes and seconds of CPU, or None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return (pages * os.sysconf("SC_PAGE_SIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")) if pages else None
