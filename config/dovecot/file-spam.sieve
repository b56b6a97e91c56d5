# Files tagged mail into the folder marked \Junk, or else into "Junk". The user's own script does not run for it.
require ["fileinto", "mailbox", "special-use"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :specialuse "\\Junk" :create "Junk";
}
