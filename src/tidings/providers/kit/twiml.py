"""TwiML: what a call through Twilio says, and in which voice."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from tidings.model.content import VoiceContent
from tidings.providers.kit.languages import Languages
from tidings.providers.kit.speech import spell_codes

MEDIA_TYPE = "text/xml"
NO_ANSWER = b"<Response/>"
HANG_UP = b"<Response><Hangup/></Response>"

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Voice(NamedTuple):
    language: str
    voice: str


# A voice is always named, since an account's default one may not speak the language.
_POLLY = {
    "cy-GB": "Gwyneth", "da-DK": "Naja", "de-DE": "Vicki", "en-US": "Joanna", "en-AU": "Nicole", "en-GB": "Amy",
    "en-IN": "Raveena", "es-ES": "Lucia", "es-MX": "Mia", "es-US": "Lupe", "fr-FR": "Lea", "fr-CA": "Chantal",
    "is-IS": "Dora", "it-IT": "Bianca", "ja-JP": "Mizuki", "ko-KR": "Seoyeon", "nb-NO": "Liv", "nl-NL": "Lotte",
    "pl-PL": "Ewa", "pt-BR": "Camila", "pt-PT": "Ines", "ro-RO": "Carmen", "ru-RU": "Tatyana", "sv-SE": "Astrid",
    "tr-TR": "Filiz",
}  # fmt: skip
_GOOGLE = {
    "af-ZA": "A", "am-ET": "A", "bg-BG": "B", "bn-IN": "A", "ca-ES": "B", "cs-CZ": "B", "el-GR": "B", "fi-FI": "B",
    "fil-PH": "A", "gu-IN": "A", "he-IL": "A", "hi-IN": "A", "hu-HU": "B", "id-ID": "A", "kn-IN": "A", "lv-LV": "B",
    "ml-IN": "A", "mr-IN": "A", "ms-MY": "A", "nl-BE": "C", "pa-IN": "A", "sk-SK": "B", "sr-RS": "A", "ta-IN": "A",
    "te-IN": "A", "th-TH": "A", "uk-UA": "A", "vi-VN": "A",
}  # fmt: skip
_CANTONESE = Voice("yue-HK", "Google.yue-HK-Standard-A")
VOICES = Languages(
    {
        **{tag: Voice(tag, f"Polly.{name}") for tag, name in _POLLY.items()},
        **{tag: Voice(tag, f"Google.{tag}-Standard-{letter}") for tag, letter in _GOOGLE.items()},
        "ar": Voice("arb", "Polly.Zeina"),
        "zh-CN": Voice("cmn-CN", "Polly.Zhiyu"),
        "zh-TW": Voice("cmn-TW", "Google.cmn-TW-Standard-A"),
        "zh-HK": _CANTONESE,
        "yue": _CANTONESE,
    }
)


def script(content: VoiceContent, voice: Voice, key_press_url: str | None) -> str:
    """Says the message twice. It asks for a key press only when there is a URL to report one to."""
    response = parent = Element("Response")
    lines = [spell_codes(content.say)]
    if content.acknowledge and key_press_url:
        # With no finishing key, `#` counts like any other.
        parent = SubElement(response, "Gather", action=key_press_url, numDigits="1", finishOnKey="")
        lines.append(content.acknowledge)
    for _ in range(2):
        SubElement(parent, "Pause", length="1")
        for line in lines:
            SubElement(parent, "Say", voice._asdict()).text = _NOT_IN_XML.sub(" ", line)
    return tostring(response, encoding="unicode")
