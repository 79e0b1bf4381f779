"""`episcan merge`."""

import click

from episcan.cli.cluster_options import write_scan_result
from episcan.cli.run import Run, run_options
from episcan.data.provenance import Provenance
from episcan.io.provenance import provenance_path


@click.command()
@click.argument("parts", metavar="PART...", nargs=-1, required=True)
@run_options()
def command(parts: tuple[str, ...], run: Run) -> None:
    """Join the shards of a scan or of a permutation run.

    Each PART is what ii-scan or permute wrote with --shard K/N, and all N are needed, in any order. The result is,
    byte for byte, that of the run without --shard.

    \b
    Example:
      episcan merge parts/pairs.*.shard -o pairs.tsv
    """
    from episcan.workflows.merge import merge_parts

    # A pattern such as part.* also matches each part's FILE.json.
    records = set(map(provenance_path, parts))
    paths = [path for path in parts if path not in records]
    run.check(inputs=parts)
    result, record = merge_parts(paths)
    source = Provenance(**record)
    run.check(inputs=source.input_checksums)
    run.inherit(source)
    write_scan_result(run, result, {"shards": len(paths), "shard_command": source.command})
