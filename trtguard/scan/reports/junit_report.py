"""JUnit XML: a failure for each rule in each file, and an error for what was not scanned."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trtguard.core.report import ScanReport, Status, count, printable
from trtguard.scan.reports.groups import group, rule_of, waived_how


def write(report: ScanReport) -> Iterator[str]:
    root = Element("testsuites", name="trtguard")
    suite = SubElement(root, "testsuite", name="trtguard")

    def case(file: str, name: str, outcome: str, message: str) -> Element:
        file = printable(file)
        test = SubElement(suite, "testcase", classname=file, name=name, file=file)
        return SubElement(test, outcome, message=printable(message))

    for file, groups in group(report.findings).items():
        for found in groups:
            rule = rule_of(found.findings[0])
            message = f"{count(len(found.findings), 'finding')}: {rule.summary}"
            failure = case(file, found.rule, "failure", message)
            failure.set("type", found.severity)
            failure.text = f"{printable(found.places)}\n{rule.fix}".lstrip()
    for entry in report.unscanned:
        case(entry.file, "NOT_SCANNED", "error", entry.reason)
    waivers = {waived.finding: waived for waived in report.waived}
    for file, groups in group(waivers).items():
        for found in groups:
            each = (waivers[finding] for finding in found.findings)
            terms = dict.fromkeys(f"waived {waived_how(w)}: {w.reason}" for w in each)
            message = "; ".join(terms)
            case(file, f"{found.rule} (waived)", "skipped", message)
    if report.status is Status.CLEAN:  # A suite with no test reads as a broken job.
        name = f"no personal data found in {count(report.files, 'file')}"
        SubElement(suite, "testcase", classname="trtguard", name=name)
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in totals.items()}
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    if report.warnings:
        lines = (printable(f"{advice.file}: {advice.message}") for advice in report.warnings)
        SubElement(suite, "system-err").text = "\n".join(lines)
    indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield tostring(root, encoding="us-ascii").decode() + "\n"
