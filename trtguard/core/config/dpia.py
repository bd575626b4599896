"""The reviewed file in which an organisation answers the report's DPIA questions."""

import re
import textwrap
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from trtguard.core.config.section import Section

ANSWERS_FILE = "dpia.toml"

_INTRODUCTION = (
    "Answers for the DPIA section of report.html. Give this file to `trtguard build` with --dpia, "
    "or as dpia under [build]. Write in any language, between the quotes. A question with no "
    "answer shows as open. The answers are signed into the bundle, and this file passes the gate "
    "like any other input: name roles and teams, and give no person's name or contact details."
)


def _as_shown(text: str) -> str:
    """The answer without the indentation and the blank lines that frame it in the file."""
    # They are invisible, or change the order in which the page shows the words.
    if re.search("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", text):
        raise ValueError(
            "it holds a control character. In double quotes a backslash starts an escape, so put "
            "the answer between ''' and '''"
        )
    return textwrap.dedent(text).strip()


_Answer = Annotated[str, StringConstraints(max_length=20_000), AfterValidator(_as_shown)]


class DpiaAnswers(Section):
    """A field for each question, in the report's order. Its description is the question."""

    version: Literal[1] = 1
    training_data: _Answer = Field(
        "",
        title="Memorisation and differential privacy",
        description="Was the model trained on personal data? If so, with what privacy budget, and "
        "has it been tested for memorisation?",
    )
    build_data: _Answer = Field(
        "",
        title="Data used to build",
        description="Does the data hold anything that identifies a person but is no direct "
        "identifier, such as a rare diagnosis, or an age together with a postcode?",
    )
    purpose: _Answer = Field(
        "",
        title="Purpose of the inputs and outputs",
        description="What is the model used for, and do the purpose and the lawful basis on record "
        "cover every input and output?",
    )
    output_use: _Answer = Field(
        "",
        title="What the outputs expose",
        description="Who receives these outputs, are they logged or stored, and for how long? "
        "Embeddings can be matched to a person or inverted, and full scores help to tell whether "
        "someone was in the training data.",
    )
    gpu_sharing: _Answer = Field(
        "",
        title="Sharing a GPU between tenants",
        description="Will other tenants share the GPU or the serving process? If so, what "
        "separates them: GPU partitions (MIG), separate processes or separate devices?",
    )
    remaining_risks: _Answer = Field(
        "",
        title="Remaining risks",
        description="Which risks to people remain, and which measures address them?",
    )

    @classmethod
    def questions(cls) -> dict[str, tuple[str, str]]:
        """The title and the text of each question, by its key."""
        fields = cls.model_fields.items()
        return {key: (f.title, f.description) for key, f in fields if f.title and f.description}

    @property
    def given(self) -> dict[str, str]:
        """The answers that are not blank, by their keys."""
        return {key: answer for key in self.questions() if (answer := getattr(self, key))}


def answers_template() -> str:
    """A file with every question, and no answer."""
    blocks = [f"{_comment(_INTRODUCTION)}\nversion = 1"]
    for key, (_, question) in DpiaAnswers.questions().items():
        blocks.append(f"{_comment(question)}\n{key} = '''\n'''")
    return "\n\n".join(blocks) + "\n"


def _comment(text: str) -> str:
    return textwrap.fill(text, 98, initial_indent="# ", subsequent_indent="# ")
