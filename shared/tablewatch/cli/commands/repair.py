import click

from tablewatch.cli.options import Options, shared_options
from tablewatch.cli.output import print_json
from tablewatch.model.log import MONITORS
from tablewatch.model.words import one_line
from tablewatch.pipeline.repair import repair_all
from tablewatch.store.documents import delete_damaged


@click.command("repair")
@shared_options
def command(options: Options) -> None:
    """Go on without the parts of the stored state that are damaged. The rest is kept."""
    if stack := options.deployed:
        answers = [stack.invoke(monitor, {"repair": True}) for monitor in MONITORS]
        repaired = {unit: done for answer in answers for unit, done in answer["repaired"].items()}
    else:
        repaired = repair_all(options.journal, "", options.environment)
    if delete_damaged(options.store, "silence"):
        repaired["silences"] = ["forgot the ones that could not be read"]
    if options.as_json:
        print_json({"repaired": repaired})
        return
    lines = [f"{unit}: {step}" for unit, done in repaired.items() for step in done]
    click.echo("\n".join(map(one_line, lines)) or "nothing is damaged")
