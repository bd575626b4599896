"""The names of people's accounts, where the programs that log people in write them."""

from trtguard.runtime.logs.identifiers import Identifier, is_personal_account
from trtguard.runtime.logs.interface import USER_NAME
from trtguard.runtime.regexes import re

# Perhaps after a Windows domain. It has no part of a path, a call or a further key.
_NAME = (
    r"((?:[A-Z][A-Z\d.-]{1,32}+\\{1,2}(?=\w\w)|[\w.-]{1,32}+\\{1,2}(?![\\nrt\"']))?+"
    r"\w(?:[\w@$+-]|\.(?=\w)){0,63}+)"
    r"(?![/=]|\((?!uid=|\d+\))|\\[^nrt\"'])"
)
_OPEN = r"(?:\\{0,3}[\"']|[<\[`(])"
_CLOSE = r"(?:\\{0,3}[\"']|[>\]`)])"
_END = r" ?(?:[\r\n,;:\"'(\[]|\\[n\"]|\.?\Z|\.\s)"
_USER = r"(?<![\w-])[Uu]ser"
_USER_HINTS = ("user", "User")
# A key that ends in `user`, as `ruser` and `remote_user` do, or another word for an account.
_KEY = (
    r"(?i:(?<![a-z])(?:r|auth|login|sasl_|remote|target|subject)?user(?:[ _.-]?name)?"
    r"|(?<![\w-])(?:logname|login(?:[ _]?name)?|acct|account(?:[ _]?name)?))"
)
_NO_NAME = (
    "none|null|nil|true|false|n|unset|empty|yes|no|ok|success(?:ful)?|failed|failure|error|denied"
    "|invalid|not|is|was|the|an?|from|for|to|here|known|found"
)


def _is_account(value: str, before: str) -> bool:
    """Whether it is a person's account. A number alone is an id, and names nobody."""
    name = value.rpartition("\\")[2]
    is_id = not name.strip("0123456789.-_+") or (len(name) >= 32 and "@" not in name)
    return not (is_id or re.fullmatch(_NO_NAME, name.lower())) and is_personal_account(name)


ACCOUNTS = tuple(
    Identifier(USER_NAME, pattern, _is_account, hints=hints, is_ascii=False)
    for hints, pattern in (
        # A field, as PAM, sudo, auditd, Dovecot, PostgreSQL and JSON write it.
        (
            (*_USER_HINTS, "USER", "ogin", "ogname", "OGNAME", "acct", "ccount"),
            rf"(?<!user ){_KEY}(?:(?:\\{{0,3}}[\"'])? ?[:=] ?{_OPEN}|=|(?<=[Nn]ame):[ \t]{{1,4}}+"
            rf"|(?<=[Uu]ser): (?=[\w.@-]{{1,64}}+(?:{_END}| \w+[:=]))){_NAME}",
        ),
        # After the word "user", in quotes or in the phrases that say what an account did.
        (_USER_HINTS, rf"(?<!user ){_USER}(?:name)? {_OPEN}{_NAME}{_CLOSE}"),
        (
            _USER_HINTS,
            r"(?:(?i:invalid|illegal|unknown|no such|authenticating|authenticated)|for|from|of|by"
            rf"|as|:)(?<![a-z]{{3}}as)(?<![a-z]by) user {{1,2}}{_NAME}"
            rf"(?:{_END}| (?:from|by|on|with|via|in|at|port|\d)\b| \d)",
        ),
        (
            _USER_HINTS,
            rf"{_USER} {_NAME} (?:from \S|not allowed|(?:has )?logged (?:in|out|on|off)"
            r"|authenticated|does not exist|not found)",
        ),
        # The outcome of a login.
        (
            (" for ",),
            rf"\b(?:Accepted|Failed|Postponed|Partial) [a-z/-]{{4,32}} for {_NAME} from ",
        ),
        (
            (" for ",),
            r"(?i:authentication(?: failures?| failed| error| attempts exceeded)?"
            rf"|log[io]n(?: attempt)?(?: failed| failure| succeeded| successful)?"
            r"|\bsu|password changed) for "
            rf"{_OPEN}?(?!user\b){_NAME}{_CLOSE}?(?:{_END}| (?:from|by|on)\b)",
        ),
        # Whoever opened a session, or ran sudo, su or a cron job.
        ((r"\(uid=",), rf" by {_NAME}\(uid="),
        (("sudo",), rf"\bsudo(?:\[\d+\])?: +{_NAME} : "),
        (
            (r"\(to ", "LOGIN ON", "su for "),
            rf"(?:\(to \w+\)|\bLOGIN ON \w+ BY|\bsu for \w+ by) {_NAME}",
        ),
        ((" CMD ",), rf"\({_NAME}\) CMD "),
        # The user's field of a web server's access log.
        ((r" - \S+ \[",), rf" - {_NAME} \[\d\d/[A-Z][a-z]{{2}}/\d{{4}}:"),
    )
)
