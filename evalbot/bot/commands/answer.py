"""The one answer to a comment. It also records that the comment was acted on."""

from evalbot.bot import comment
from evalbot.bot.forge import Thread
from evalbot.bot.job import Job
from evalbot.privacy.masker import masked_answer, without_keys
from evalbot.records.masking import masked_report
from evalbot.report import markdown
from evalbot.report.headline import headline
from evalbot.report.markdown_text import Markdown, code, prose
from evalbot.results import Report
from evalbot.wording import shorten

_FINAL = "\n<!-- evalbot done -->"
_ROOM = 60_000


class CommentAnswer:
    def __init__(self, job: Job, thread: Thread, comment_id: int) -> None:
        self._job, self._thread = job, thread
        of_job = f":{job.name}" if job.name else ""
        self._mark = markdown.marker(f"answer:{comment_id}{of_job}")
        self._paragraphs: list[str] = []
        self.exit_code = 0

    def is_given(self) -> bool:
        """One that tells of an outage does not count, so that re-running the job tries again."""
        body = comment.read(self._job, self._thread, self._mark)
        return body.rstrip().endswith(_FINAL)

    def say(self, *texts: str) -> None:
        """Anything but `Markdown` stays text."""
        for text in texts:
            plain = shorten(masked_answer(text), 2000)
            self._paragraphs.append(text if isinstance(text, Markdown) else prose(plain))

    def tell_verdict(self, report: Report, head: str) -> None:
        self.say(f"Checked `{head[:7]}`. {headline(report).text}.")
        self.exit_code = report.exit_code

    def show(self, report: Report) -> None:
        text = markdown.comment(
            masked_report(report), limit=_ROOM // 2, link=self._job.runner.run_url
        )
        self.say(Markdown(text.partition("\n")[2].strip()))
        self.exit_code = report.exit_code

    def send(self, lines: list[str]) -> None:
        if self._job.refusals:
            self.say(*self._job.refusals)
            self.exit_code = self.exit_code or 3
        asked = ", ".join(code(shorten(masked_answer(line), 200)) for line in lines[:10])
        body = f"{self._mark}\n> {asked}\n"
        for paragraph in self._paragraphs:
            if len(body) + len(paragraph) < _ROOM:
                body += f"\n{paragraph}\n"
        body = without_keys(body)
        if self.exit_code != 3 and not self._job.refusals:
            body += _FINAL
        self._job.runner.summarise(body)
        comment.write(self._job, self._thread, self._mark, body)
