"""`schema`."""

import json

import click


@click.command()
@click.argument("subject", type=click.Choice(["config", "report"]))
def schema(subject: str) -> None:
    """Print the JSON Schema of the configuration or the report."""
    if subject == "config":
        from trtguard.core.config import Config

        document = Config.model_json_schema()
    else:
        from trtguard.scan.reports import report_schema

        document = report_schema()
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | document, indent=2, ensure_ascii=False))
