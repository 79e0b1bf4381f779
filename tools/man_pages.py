"""Generates the man pages from the click commands."""

import inspect
import re
from collections.abc import Iterable
from pathlib import Path

import click

from episcan.cli.help_groups import option_groups
from episcan.cli.main import cli
from episcan.version import __version__

_EXIT_STATUS = {"0": "Done.", "1": "Bad data, or a file error.", "2": "Bad usage.", "130": "Interrupted."}
_COMPLETION = """\
Put the line for your shell in its start-up file.

\b
eval "$(_EPISCAN_COMPLETE=bash_source episcan)"
eval "$(_EPISCAN_COMPLETE=zsh_source episcan)"
_EPISCAN_COMPLETE=fish_source episcan | source"""


def pages() -> dict[str, str]:
    """The text of each page, by file name."""
    root = click.Context(cli, info_name="episcan", **cli.context_settings)
    commands = {name: cli.get_command(root, name) for name in cli.list_commands(root)}
    overview = {
        "COMMANDS": _definitions((name, _summary(command)) for name, command in commands.items()),
        "SHELL COMPLETION": _paragraphs(_COMPLETION),
    }
    texts = {"episcan.1": _page(root, overview, [f"episcan-{name}" for name in commands])}
    for name, command in commands.items():
        texts[f"episcan-{name}.1"] = _page(click.Context(command, root, name), {}, ["episcan"])
    return texts


def _page(context: click.Context, more_sections: dict[str, str], see_also: list[str]) -> str:
    command, title = context.command, context.command_path.replace(" ", "-")
    groups = option_groups(context)
    usage = " ".join(command.collect_usage_pieces(context))
    sections = {
        "NAME": _roff(f"{title} - {_summary(command)}"),
        "SYNOPSIS": f".B {_roff(context.command_path)}\n{_roff(usage)}",
        "DESCRIPTION": "\n".join(
            _paragraphs(inspect.cleandoc(text)) for text in (command.help, command.epilog) if text
        ),
        "OPTIONS": "\n".join(f".SS {_roff(group)}\n{_definitions(records)}" for group, records in groups.items()),
        **more_sections,
        "EXIT STATUS": _definitions(_EXIT_STATUS.items()),
        "SEE ALSO": ",\n".join(f".BR {_roff(name)} (1)" for name in see_also),
    }
    heading = f'.TH {_roff(title.upper())} 1 "" "episcan {__version__}" "episcan manual"\n.ad l\n.nh\n'
    return heading + "".join(f".SH {name}\n{text}\n" for name, text in sections.items())


def _summary(command: click.Command) -> str:
    return command.get_short_help_str(limit=200)


def _definitions(entries: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f".TP\n\\fB{_roff(term)}\\fR\n{_roff(' '.join(text.split()))}" for term, text in entries)


def _paragraphs(text: str) -> str:
    """Help text as roff. As in click, a paragraph that starts with a backspace keeps its lines."""
    return "\n".join(
        f".PP\n.nf\n{_roff(paragraph[2:])}\n.fi"
        if paragraph.startswith("\b\n")
        else f".PP\n{_roff(' '.join(paragraph.split()))}"
        for paragraph in text.partition("\f")[0].strip().split("\n\n")
    )


def _roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Change nothing, and fail if a page is stale.")
def main(folder: Path, check: bool) -> None:
    """Bring the man pages in FOLDER up to date."""
    wanted, found = pages(), {path.name: path.read_text() for path in folder.glob("episcan*.1")}
    stale = sorted(name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name))
    if check and stale:
        raise click.ClickException(f"Stale man pages: {', '.join(stale)}. Run `make man`.")
    for name in stale:
        folder.mkdir(exist_ok=True)
        if name in wanted:
            (folder / name).write_text(wanted[name])
        else:
            (folder / name).unlink()


if __name__ == "__main__":
    main()
