from tablewatch.credentials import Secret
from tablewatch.notify.channel import Channel
from tablewatch.notify.message import Audience, Message
from tablewatch.notify.writing.text import plain_text


class Console(Channel):
    """Standard output, which in a function is its log."""

    takes_test_message = False  # it is where doctor reports

    @property
    def audience(self) -> Audience:
        return Audience.ROWS if self.rows else Audience.LOGS

    def send(self, message: Message, secret: Secret) -> None:
        print(f"{message.title}\n{plain_text(message)}\n", flush=True)
