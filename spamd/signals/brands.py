"""Names that phishing borrows, and domains that pass for theirs."""

import re
from functools import lru_cache

from spamd.features.folding import fold
from spamd.signals.providers import has_cheap_ending, is_free_mail

# Each name as its letters, and after a colon the other names that its own domains have.
_BRANDS = {
    name: frozenset([name, *others.split(",")])
    for name, _, others in (
        entry.partition(":")
        for entry in """
        microsoft:microsoftonline,office,office365,sharepointonline,azure,microsoftstore,windows,xbox,outlook,skype
        office365:microsoft,microsoftonline,office microsoft365:microsoft,microsoftonline,office outlook:microsoft
        onedrive:microsoft sharepoint:microsoft,sharepointonline google:youtube,googlemail gmail:google
        apple:icloud,itunes appleid:apple icloud:apple itunes:apple amazon:amazonaws,amazonses,aws,primevideo,audible
        netflix spotify disney:disneyplus facebook:facebookmail,meta,fb meta:facebookmail,facebook,metamail,fb
        instagram:facebookmail whatsapp linkedin tiktok dropbox:dropboxmail docusign adobe:adobesign,echosign wetransfer
        zoom cpanel sendgrid:twilio godaddy:secureserver ionos ovh:ovhcloud ovhcloud:ovh strato aruba
        norton:nortonlifelock,gendigital,lifelock mcafee geeksquad:bestbuy paypal venmo zelle:zellepay stripe klarna
        visa mastercard americanexpress:aexp,amex amex:americanexpress,aexp coinbase binance metamask ledger trezor
        kraken trustwallet chase:jpmorgan,chasetravel wellsfargo bankofamerica:bofa citi:citibank citibank:citi
        capitalone schwab charlesschwab:schwab fidelity interactivebrokers:ibkr hsbc barclays:barclaycard
        lloyds:lloydsbank natwest santander:gruposantander revolut ing rabobank abnamro postbank
        sparkasse:spk,ksk,sskm,haspa,naspa volksbank:vb,voba,vr,vrbank
        commerzbank deutschebank:db dkb bnpparibas societegenerale:socgen,sg labanquepostale bbva
        creditagricole:ca
        caixabank intesasanpaolo unicredit posteitaliane:poste bradesco itau nubank dbs uob:uobgroup ocbc jcb myjcb:jcb
        smbc:vpass mufg rakuten dhl fedex ups usps dpd gls:glsgroup hermes:myhermes,hermesworld evri royalmail postnl
        bpost laposte colissimo:laposte chronopost correos correios inpost deutschepost canadapost:postescanada auspost
        singpost ebay walmart costco samsclub homedepot lowes cvs walgreens lidl aldi ikea booking airbnb marriott
        irs hmrc ameli elster telekom vodafone tmobile verizon xfinity:comcast quickbooks:intuit intuit adp
        アマゾン:amazon 楽天:rakuten 三井住友:smbc,vpass ヤマト運輸:kuronekoyamato 佐川急便:sagawaexp メルカリ:mercari
        """.split()
    )
}
# What a firm puts beside its name, and a person does not.
ROLE_WORDS = frozenset(
    """support team service services security account accounts billing payment payments alert alerts notice notification
    notifications customer care center centre help helpdesk desk admin administrator department dept official info
    noreply no reply online express delivery parcel shipping tracking rewards reward member membership prime pay bank
    banking card wallet id store update verification verify mail email webmail mailbox server system cloud storage drive
    antivirus protection renewal subscription invoice order orders survey offer offers gift partner business it hr
    payroll inc ltd llc co com net de fr uk jp the from and teams kundenservice kundendienst sicherheit konto paket
    zustellung client clients clientele securite compte livraison colis equipe soporte seguridad cuenta cliente clientes
    servicio envio servizio assistenza sicurezza clienti klantenservice beveiliging suporte atendimento""".split()
)
BAIT_WORDS = frozenset(
    """secure security login signin verify verification account accounts support update alert billing confirm help auth
    id www service sicherheit konto kunden securite compte seguridad delivery redelivery parcel tracking
    paket""".split()
)
# Groups whose local members each have a domain, under a short form of the name.
_REGIONAL = frozenset({"sparkasse", "volksbank", "creditagricole"})
_GOVERNMENT = re.compile(r"\.(?:gov|gov\.uk|gouv\.fr)$")
_WORD = re.compile(r"[a-z0-9]+")
_WORD_WITHIN = re.compile(r"(?=[A-Z][a-z]{3})(?<=[a-z])")
_LOOK_ALIKES = bytes.maketrans(b"01l35", b"oiies")
_BRANDS_IN_OTHER_SCRIPTS = [brand for brand in _BRANDS if not brand.isascii()]


def name_words(name: str) -> list[str]:
    """Also parts `GmailSupportTeam`."""
    return _WORD.findall(_WORD_WITHIN.sub(" ", fold(name).replace("'", "")).lower())


def claimed_brand(name: str, words: list[str]) -> str:
    """The brand that a display name is, with nothing but role words around it. `Chase Miller` is a person."""
    for first, word in enumerate(words[:4]):
        brand = ""
        for end, piece in enumerate(words[first : first + 3], first + 1):
            brand += piece
            if brand in _BRANDS and all(map(_may_stand_beside_brand, words[end:])):
                return brand
        if not _may_stand_beside_brand(word):
            break
    return "" if name.isascii() else next((each for each in _BRANDS_IN_OTHER_SCRIPTS if each in name), "")


def _may_stand_beside_brand(word: str) -> bool:
    return word in ROLE_WORDS or word.isdigit()


def is_brand(registered: str) -> bool:
    label = registered.partition(".")[0]
    return label in _BRANDS and belongs_to(label, registered)


def belongs_to(brand: str, registered: str) -> bool:
    if is_free_mail(registered) or has_cheap_ending(registered):
        return False
    label = registered.partition(".")[0]
    if label.replace("-", "") in _BRANDS[brand] or _GOVERNMENT.search(registered):
        return True
    # Such as sparkasse-koeln.de or spk-koeln.de. One that adds a word of alarm is a look-alike.
    first, *rest = label.split("-")
    is_branch = first in _BRANDS[brand] and (brand in _REGIONAL or not brand.isascii()) and BAIT_WORDS.isdisjoint(rest)
    return (is_branch or brand in label.replace("-", "")) and not imitates_brand(registered)


@lru_cache(4096)
def imitates_brand(registered: str) -> bool:
    """Such as paypa1.com, or paypal-secure.com."""
    label = readable_label(registered)
    if label in _BRANDS or is_free_mail(registered):
        return has_cheap_ending(registered) or not registered.startswith(f"{label}.")
    pieces = label.split("-")
    for piece in pieces:
        if skeleton(piece) in _brand_skeletons() and piece not in _BRANDS:
            return True
    if len(pieces) == 1:
        return False
    words = {piece.rstrip("0123456789") for piece in pieces}
    return not _BRANDS.keys().isdisjoint(words) and (has_cheap_ending(registered) or not words.isdisjoint(BAIT_WORDS))


def readable_label(registered: str) -> str:
    label = registered.partition(".")[0]
    try:
        return fold(label[4:].encode().decode("punycode")).lower() if label.startswith("xn--") else label
    except UnicodeError:
        return label


def skeleton(label: str) -> str:
    # As bytes, which translate several times as fast.
    alike = label.encode(errors="surrogatepass").translate(_LOOK_ALIKES, b"-").decode(errors="surrogatepass")
    return alike.replace("rn", "m").replace("nn", "m").replace("vv", "w")


@lru_cache(1)
def _brand_skeletons() -> frozenset[str]:
    return frozenset(skeleton(brand) for brand in _BRANDS if len(brand) >= 5)
