"""Kinds of domains: free mailboxes, shorteners, free hosting, click trackers and cheap endings."""

import re
from functools import lru_cache

from spamd.loops.spelling import count_pairs


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Under any ending, such as yahoo.co.jp.
_FREE_MAIL_NAMES = _names("gmail googlemail yahoo ymail hotmail outlook live aol gmx yandex protonmail tutanota")
_FREE_MAIL = _names(
    """msn.com icloud.com me.com mail.com email.com usa.com consultant.com accountant.com financier.com dr.com post.com
    europe.com rocketmail.com zoho.com zohomail.com proton.me pm.me tuta.io tuta.com web.de t-online.de freenet.de
    orange.fr free.fr laposte.net wanadoo.fr sfr.fr libero.it virgilio.it tiscali.it wp.pl o2.pl onet.pl interia.pl
    seznam.cz mail.ru bk.ru inbox.ru list.ru rambler.ru ukr.net qq.com 163.com 126.com yeah.net sina.com sohu.com
    aliyun.com foxmail.com naver.com daum.net hanmail.net rediffmail.com uol.com.br bol.com.br terra.com.br"""
)
SHORTENERS = _names(
    """bit.ly bitly.com j.mp tinyurl.com t.co goo.gl ow.ly is.gd v.gd cutt.ly cutt.us rebrand.ly rb.gy t.ly tiny.cc
    shorturl.at s.id vo.la clck.ru u.to bit.do shorte.st adf.ly soo.gd x.co qrco.de qr.ae me-qr.com lihi.cc reurl.cc
    t.cn dwz.cn urlz.fr tiny.one shorter.me short.gy surl.li kutt.it did.li snip.ly ln.run han.gl n9.cl
    encurtador.com.br"""
)
# Anyone can publish a page here at once, under the provider's good name.
_FREE_HOSTING = _names(
    """web.app firebaseapp.com appspot.com run.app cloudfunctions.net page.link pages.dev workers.dev r2.dev
    trycloudflare.com netlify.app vercel.app glitch.me herokuapp.com onrender.com repl.co replit.app replit.dev surge.sh
    fly.dev azurewebsites.net azurestaticapps.net web.core.windows.net ondigitalocean.app amplifyapp.com on.aws
    000webhostapp.com weebly.com weeblysite.com wixsite.com webflow.io framer.app framer.website square.site
    godaddysites.com mystrikingly.com jimdosite.com yolasite.com carrd.co tiiny.site ngrok.io ngrok.app ngrok-free.app
    duckdns.org ddns.net hopto.org no-ip.org dynv6.net ipfs.io dweb.link w3s.link cloudflare-ipfs.com fleek.co
    telegra.ph script.google.com sites.google.com translate.goog global.ssl.fastly.net myftpupload.com"""
)
# Good mail links to files here, but has no reason to send its reader to a page.
_FILE_STORES = _names(
    """storage.googleapis.com firebasestorage.googleapis.com storage.cloud.google.com amazonaws.com cloudfront.net
    blob.core.windows.net digitaloceanspaces.com backblazeb2.com linodeobjects.com wasabisys.com aliyuncs.com
    myqcloud.com appdomain.cloud storage.yandexcloud.net contabostorage.com"""
)
# Mailing services and gateways that rewrite every link, so that its host says nothing of its target.
_TRACKERS = _names(
    """list-manage.com mailchi.mp campaign-archive.com mandrillapp.com sendgrid.net awstrack.me mailgun.org mailgun.net
    sparkpostmail.com spgo.io pstmrk.it mjt.lu mailjet.com sendibt2.com sendibt3.com sendibm1.com sendibm3.com brevo.com
    sp1-brevo.net klclick.com klclick1.com klclick2.com klclick3.com klaviyomail.com hubspotlinks.com hubspotemail.net
    hs-sites.com hubspotstarter.net rs6.net constantcontact.com createsend.com createsend1.com cmail19.com cmail20.com
    exacttarget.com exct.net salesforce.com pardot.com mktoweb.com eloqua.com en25.com mlsend.com mailerlite.com
    convertkit-mail.com convertkit-mail2.com kit-mail3.com aweber.com getresponse.com acemlna.com acemlnb.com
    activehosted.com customeriomail.com intercom-mail.com intercom-clicks.com substack.com beehiiv.com govdelivery.com
    cleverreach.com crsend.com rapidmail.de emailsys1a.net inxmail.com dotdigital-email.com omnisend.com
    soundestlink.com maillist-manage.com mailup.com musvc3.net sarbacane.com resend-links.com mimecast.com
    mimecastprotect.com zendesk.com freshdesk.com"""
)
# Mailing services that sign under another name than their links have.
_SIGNERS = _names("amazonses.com sendgrid.info mtasv.net mcsv.net mcdlv.net rsgsv.net sendinblue.com smtpservice.net")
# Endings that cost next to nothing for a year, and that abuse reports have long been full of.
_CHEAP_ENDINGS = _names(
    """top xyz icu cyou sbs cfd bond buzz click link shop store site online space website fun live life world today club
    vip win bid loan date racing review stream download party trade men work rest quest monster lol mom skin hair beauty
    makeup autos boats homes motorcycles yachts pics cam help forum best uno ink wiki zip mov pw tk ml ga cf gq su cc
    sa.com za.com ru.com my.id biz.id web.id"""
)
_LEGAL_FORMS = re.compile(r"(?:com?|org|net|ne|or)\.[a-z]{2}|[a-z]+")
_VOWELS = "aeiouy"
# Runs of letters that some language writes for one sound, or often enough side by side.
_CLUSTERS = re.compile(
    r"t?sch|szcz|[cgkprstwz]h|[cdrs]z|ck|ng|nd|nt|tz|pf|ij|st|[bcdfgpt]r|[bcfgp]l|sk|sp|([a-z])\1|mp|r[dgkmnt]|l[dt]|ts"
)
_CONSONANT_RUN = re.compile(rf"[^{_VOWELS}]{{5}}")
# Each letter, and after a colon those that seldom follow it.
_RARE_PAIRS = """b:gkmnpqvxz c:bdfgjmpvwx d:qx f:bcdgjkmnpqvwxz g:bdfgjkmpqvxz h:cghqvxz i:y j:bcfghjlmpqrtvwxyz
    k:bcdfgpqvxz l:q m:fjkqvxz p:bfgjkmnqvwxz q:bcdefghijklmnopqrstvwxyz s:x t:qx u:u v:bcdfghjkmpqtwxz w:cfgjpquvxz
    x:bdfgjkmnqrvwxz y:hjqxy z:fgjpqrsvx"""
_LONG_RUN = re.compile("[a-z]{7,}")
_LEAST_ODDITIES = 3


def _pair_marks(entries: str) -> bytes:
    marks = bytearray(128 * 128)
    for first, _, *seconds in entries.encode().split():
        for second in seconds:
            marks[128 * first + second] = 1
    return bytes(marks)


def _last_two_labels(host: str) -> str:
    return host[host.rfind(".", 0, host.rfind(".")) + 1 :]


def _by_last_two_labels(**kinds: frozenset[str]) -> dict[str, list[tuple[str, str]]]:
    index: dict[str, list[tuple[str, str]]] = {}
    for kind, domains in kinds.items():
        for domain in domains:
            index.setdefault(_last_two_labels(domain), []).append((f".{domain}", kind))
    return index


_RARE_PAIR_MARKS = _pair_marks(_RARE_PAIRS)
_KINDS = _by_last_two_labels(hosting=_FREE_HOSTING, files=_FILE_STORES, tracker=_TRACKERS, shortener=SHORTENERS)


def is_free_mail(domain: str) -> bool:
    name, _, ending = domain.partition(".")
    return domain in _FREE_MAIL or (name in _FREE_MAIL_NAMES and bool(_LEGAL_FORMS.fullmatch(ending)))


@lru_cache(4096)
def host_kind(host: str) -> str:
    """ "shortener", "hosting", "files", "tracker", "cheap", or nothing."""
    for ending, kind in _KINDS.get(_last_two_labels(host), ()):
        if f".{host}".endswith(ending):
            return kind
    return "cheap" if has_cheap_ending(host) else ""


def is_mailing_service(domain: str) -> bool:
    return host_kind(domain) == "tracker" or _last_two_labels(domain) in _SIGNERS


def has_cheap_ending(host: str) -> bool:
    labels = host.rsplit(".", 2)
    if len(labels) > 2 and f"{labels[1]}.{labels[2]}" in _CHEAP_ENDINGS:
        return True
    return len(labels) > 1 and labels[-1] in _CHEAP_ENDINGS


def looks_random(label: str) -> bool:
    """Whether a run of letters is one that no language would write. Short ones may be initials."""
    if count_pairs(label, _RARE_PAIR_MARKS) < _LEAST_ODDITIES - 1 or label.startswith("xn--"):
        return False
    for letters in _LONG_RUN.findall(label):
        lacking = max(_LEAST_ODDITIES, len(letters) / 5) - count_pairs(letters, _RARE_PAIR_MARKS)
        # A run of consonants counts as one more.
        if lacking <= 0 or (lacking <= 1 and _CONSONANT_RUN.search(_CLUSTERS.sub("t", letters))):
            return True
    return False
