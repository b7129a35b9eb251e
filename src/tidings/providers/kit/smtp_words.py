"""How a mail server says that it objects to our sender or host, in a reply or in a bounce. That suppresses nobody."""

SENDER_CODES = r"5\.1\.[78]"
ABOUT_SENDER = (
    r"\bsender('s)? (e-?mail |mailbox )?(address|domain|verif)"
    r"|\bsender (is |was )?(rejected|refused|denied|blocked|unknown|invalid|not |does not exist)"
    r"|\b(unknown|invalid|bad|unverified|no such|domain of) sender"
    r"|\b(helo command|client host)\b.{0,300}\b(rejected|blocked)"
)


def reason_words(text: str) -> str:
    """Replies quote addresses, and `disabled@example.com` must not read as a reason."""
    return " ".join(word for word in text.lower().split() if "@" not in word)
