"""Signs test mail with dkimpy, which shares no code with spamd's verifier."""

import base64
import hashlib
import re
from functools import cache

import dkim
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from dkim.canonicalization import Relaxed

_SIGNED_FIELD = re.compile(rb"(?im)^(from|to|subject|date|mime-version|content-type):(.*\n(?:[ \t].*\n)*)")


@cache
def key_pair(selector):
    """The private key and its DNS record. The selector `ed` has an Ed25519 key."""
    if selector == "ed":
        key = ed25519.Ed25519PrivateKey.generate()
        public = base64.b64encode(key.public_key().public_bytes_raw()).decode()
        return base64.b64encode(key.private_bytes_raw()), f"v=DKIM1; k=ed25519; p={public}"
    key = rsa.generate_private_key(65537, 2048)
    public = base64.b64encode(key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()), f"v=DKIM1; p={public}"


def key_zone(domain, selector="rsa"):
    """For NameServer's zones."""
    return {f"{selector}._domainkey.{domain}": {"TXT": [key_pair(selector)[1]]}}


def signed(raw, domain, selector="rsa", form="relaxed/relaxed", **options):
    """`raw` has CRLF line ends. The options are those of dkim.sign."""
    options.setdefault("signature_algorithm", b"ed25519-sha256" if selector == "ed" else b"rsa-sha256")
    forms = tuple(form.encode().split(b"/"))
    return (
        dkim.sign(raw, selector.encode(), domain.encode(), key_pair(selector)[0], canonicalize=forms, **options) + raw
    )


def quickly_signed(raw, domain, selector="rsa"):
    """For thousands of messages. It has dkimpy's canonical forms, but not its RSA, which is slow Python."""
    header, _, body = raw.partition(b"\r\n\r\n")
    fields = _SIGNED_FIELD.findall(header + b"\r\n")[::-1]
    body_hash = base64.b64encode(hashlib.sha256(Relaxed.canonicalize_body(body)).digest())
    tags = f" v=1; a=rsa-sha256; c=relaxed/relaxed; d={domain}; s={selector};\r\n\t".encode()
    tags += b"h=%s;\r\n\tbh=%s;\r\n\tb=" % (b":".join(name for name, _ in fields), body_hash)
    covered = b"".join(map(b":".join, Relaxed.canonicalize_headers([*fields, (b"DKIM-Signature", tags)])))
    signature = _private_key(selector).sign(covered.removesuffix(b"\r\n"), padding.PKCS1v15(), SHA256())
    return b"DKIM-Signature:%s%s\r\n" % (tags, base64.encodebytes(signature).strip().replace(b"\n", b"\r\n\t ")) + raw


@cache
def _private_key(selector):
    return load_pem_private_key(key_pair(selector)[0], None, unsafe_skip_rsa_key_validation=True)


def sealed(raw, domain, results):
    """Adds an ARC set, in which `domain` says that it found `results`."""
    raw = f"Authentication-Results: {domain}; {results}\r\n".encode() + raw
    return b"".join(dkim.arc_sign(raw, b"rsa", domain.encode(), key_pair("rsa")[0], domain.encode())) + raw
