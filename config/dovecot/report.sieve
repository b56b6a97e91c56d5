# Decides whether what an IMAP client did is a report, and hands the message to the hook if so.
# The folder names come from spamd_junk and spamd_trash in Dovecot's configuration.
require ["copy", "environment", "imap4flags", "imapsieve", "regex", "variables",
         "vnd.dovecot.environment", "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "vnd.dovecot.config.spamd_junk" "*" { set "junk_names" "${1}"; }
if environment :matches "vnd.dovecot.config.spamd_trash" "*" { set "trash_names" "${1}"; }
if environment :matches "imap.user" "*" { set "user" "${1}"; }
set "junk" "^(INBOX[./])?(${junk_names})$";
# Also their subfolders, and those of another user: a move to there rescues nothing.
set "discarded" "(^|[./])(${junk_names}|${trash_names})($|[./])";

if environment :is "imap.cause" "FLAG" {
    # Reached only if the configuration lists this cause.
    if allof (environment :regex "imap.changedflags" "(^| )[$]?Junk( |$)", hasflag ["$Junk", "Junk"]) {
        set "label" "spam";
    } elsif allof (environment :regex "imap.changedflags" "(^| )[$]?No[nt]Junk( |$)",
                   hasflag ["$NotJunk", "NotJunk", "NonJunk"]) {
        set "label" "ham";
    }
} elsif environment :is "imap.cause" "APPEND" {
    # Outlook and mbsync move by uploading again, so the source is unknown. Drafts and sent mail arrive this way too.
    if environment :regex "imap.mailbox" "${junk}" {
        set "label" "spam";
    } elsif allof (not environment :regex "imap.mailbox" "${discarded}",
                   header :is "X-Spam-Flag" "YES",
                   header :matches "X-Spam-Checker-Version" "spamd *") {
        set "label" "ham";
    }
} elsif environment :regex "vnd.dovecot.mailbox-from" "${junk}" {
    if not environment :regex "imap.mailbox" "${discarded}" {
        set "label" "ham";
    }
} elsif environment :regex "imap.mailbox" "${junk}" {
    set "label" "spam";
}

if not string :is "${label}" "" {
    pipe :copy "spamd-report" ["${label}", "${user}"];
}
