package ibmcloud

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxMessageRunes = 300
	maxFieldRunes   = 80
	// echoBytes is how long a run a message must share with a secret to count
	// as an echo. Shorter ones, such as the cluster's name, are chance.
	echoBytes = 24
)

// complaint is the first error of a reply, fit to be stored and logged. It is
// zero if the reply lacks the API's error envelope.
type complaint struct {
	code    string
	field   string
	message string
}

var plainCode = regexp.MustCompile(`^[\w.-]{1,80}$`)

func readComplaint(call call, e *exchange) complaint {
	var envelope struct {
		Errors []struct {
			Code    string
			Message string
			Target  struct{ Name string }
		}
		// IAM has an envelope of its own.
		ErrorCode    string
		ErrorMessage string
	}
	_ = json.Unmarshal(e.body, &envelope) // Whatever part has the expected shape is used.

	var c complaint
	if call.service == serviceIAM {
		c = complaint{code: envelope.ErrorCode, message: envelope.ErrorMessage}
	} else if len(envelope.Errors) > 0 {
		first := envelope.Errors[0]
		c = complaint{code: first.Code, field: first.Target.Name, message: first.Message}
	}
	if !plainCode.MatchString(c.code) {
		return complaint{}
	}

	if id := e.requestID(); len(id) >= 8 {
		c.message = strings.ReplaceAll(c.message, id, "<request id>")
	}
	leaks := func(text string) bool { return echoes(text, call.secret) || echoes(text, e.token) }
	if leaks(c.field) {
		c.field = ""
	}
	if leaks(c.message) || strings.HasSuffix(c.field, "user_data") {
		c.message = "the cloud's message is withheld, as it may quote a secret"
	}
	c.field, c.message = cut(clean(c.field), maxFieldRunes), sentence(c.message)
	return c
}

func (c complaint) String() string {
	label := c.code
	if c.field != "" {
		label += ", field " + c.field
	}
	if c.message == "" {
		return label
	}
	return c.message + " (" + label + ")"
}

// specField returns the provider spec's name for a field of a create call, if it
// is one that only the cloud can judge. Others were checked before the call.
func specField(apiField string) string {
	path := strings.NewReplacer(
		"boot_volume_attachment", "bootVolume", "volume_attachments", "additionalVolumes", "catalog_offering", "catalogOffering",
		".volume", "", ".capacity", ".sizeGiB", ".encryption_key", ".encryptionKey", ".profile.name", ".profile", ".crn", "",
		".offering", ".offeringCRN", ".version", ".versionCRN", ".plan", ".planCRN",
	).Replace(apiField)
	if judgedByCloud.MatchString(path) {
		return path
	}
	return ""
}

var judgedByCloud = regexp.MustCompile(`^(bootVolume|additionalVolumes|catalogOffering)\b`)

// isDuplicate covers the names of volumes too: the repeat of a create whose
// reply was lost collides on those as well, and the cloud picks which to report.
func (c complaint) isDuplicate() bool {
	return c.code == "validation_unique_failed" || strings.Contains(c.code, "duplicate") ||
		strings.HasSuffix(c.code, "_name_exists") || strings.HasSuffix(c.code, "_already_exists")
}

// echoes reports whether the part of a text that would be shown quotes a secret.
func echoes(text, secret string) bool {
	text = cut(clean(text), maxMessageRunes+echoBytes)
	secret = clean(secret)
	run := min(echoBytes, len(secret))
	for i := 0; run > 0 && i+run <= len(text); i++ {
		if strings.Contains(secret, text[i:i+run]) {
			return true
		}
	}
	return false
}

// sentence makes the cloud's text fit to be part of a message.
func sentence(text string) string {
	return cut(strings.TrimSuffix(clean(text), "."), maxMessageRunes)
}

// clean leaves one line of printable text, which cannot forge a log entry.
func clean(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func cut(text string, runes int) string {
	for i := range text {
		if runes--; runes < 0 {
			return text[:i] + "..."
		}
	}
	return text
}
