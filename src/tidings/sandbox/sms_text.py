"""How a vendor measures an SMS."""

GSM_EXTENSION = frozenset("\f^{}\\[~]|€")
GSM_ALPHABET = GSM_EXTENSION | frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)


def widths(text: str) -> list[int]:
    """The septets or UTF-16 units that each character takes."""
    if GSM_ALPHABET.issuperset(text):
        return [1 + (character in GSM_EXTENSION) for character in text]
    return [1 + (character > "\uffff") for character in text]


def part_count(text: str) -> int:
    alone, part = (160, 153) if GSM_ALPHABET.issuperset(text) else (70, 67)
    sizes = widths(text)
    if sum(sizes) <= alone:
        return 1
    count, room = 1, part
    for size in sizes:
        if size > room:
            count, room = count + 1, part
        room -= size
    return count
