"""The simulation study of Anunciação, Vinga and Oliveira 2013: 8 hybrid settings, each with 100 studies."""

import time

from benchmarks.harness import print_table
from episcan import design_grid, power

METHODS = ("ii-scan", "mi", "cmim")
REPLICATES = 100
# The paper's threshold let through 8 false positives in 800 studies.
ALPHA = 0.01


def main() -> None:
    designs = design_grid(["hybrid"], [0.4, 0.3, 0.2, 0.1], [0.2, 0.4], [200], snps=1000)
    start = time.perf_counter()
    table = power(METHODS, designs, replicates=REPLICATES, alpha=ALPHA).table
    seconds = time.perf_counter() - start
    scan, mi, cmim = (table.take(table["method"] == method) for method in METHODS)
    print_table(
        [
            "h²",
            "MAF",
            "Scan: ranked first",
            "Scan: past the threshold (95% CI)",
            "`mi`: ranked first",
            "`cmim`: ranked first",
        ],
        (
            [
                row["h2"],
                row["maf"],
                f"{row['power']:.1%}",
                f"{row['power_significant']:.1%} ({row['significant_ci_low']:.1%} to {row['significant_ci_high']:.1%})",
                f"{mi['power'][at]:.1%}",
                f"{cmim['power'][at]:.1%}",
            ]
            for at, row in enumerate(scan.rows())
        ),
    )
    print_table(
        ["Method", "Pairs with a SNP ranked first", "Pairs past the threshold", "Studies with a false positive"],
        (
            [
                f"`{method}`",
                f"{rows['power_any'].mean():.1%}",
                f"{rows['power_significant'].mean():.1%}",
                f"{round(rows['false_positives'].sum() * REPLICATES)} of {len(rows) * REPLICATES}",
            ]
            for method, rows in zip(METHODS, (scan, mi, cmim), strict=True)
        ),
    )
    default = power(["ii-scan"], designs, replicates=REPLICATES).table
    print(
        f"At the default alpha of 0.05, the scan passes {default['power_significant'].mean():.1%} of the pairs, with "
        f"a false positive in {round(default['false_positives'].sum() * REPLICATES)} studies."
    )
    print(f"The paper: 8 false positives in 800 studies, and SNPHarvester 5. The three methods took {seconds:.0f} s.\n")
