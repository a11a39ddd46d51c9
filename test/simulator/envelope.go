package simulator

import (
	"fmt"
	"html"
)

// Envelope is the shape of a refusal's body. The services, and the gateways in
// front of them, do not all use the documented one.
type Envelope string

// The shapes. The zero value is the service's own.
const (
	// EnvelopeIAM is {"errorCode", "errorMessage"}.
	EnvelopeIAM Envelope = "iam"
	// EnvelopeFlat is {"code", "message"}.
	EnvelopeFlat Envelope = "flat"
	// EnvelopeResourceManager is {"error_code", "message", "status_code"}.
	EnvelopeResourceManager Envelope = "resource manager"
	// EnvelopeErrorString is {"error": message}.
	EnvelopeErrorString Envelope = "error string"
	// EnvelopeErrorObject is {"error": {"code", "message"}}.
	EnvelopeErrorObject Envelope = "error object"
	// EnvelopeText is the bare message.
	EnvelopeText Envelope = "text"
	// EnvelopeHTML is a gateway's page.
	EnvelopeHTML Envelope = "html"
)

const jsonType = "application/json"

func (r *refusal) envelope(service Service, trace string) (body []byte, contentType string) {
	shape := r.shape
	if shape == "" && service == ServiceIAM {
		shape = EnvelopeIAM
	}
	if r.body != "" {
		return []byte(r.body), jsonType
	}
	if r.emptyErrors {
		return marshal(document{"errors": none{}, "trace": trace}), jsonType
	}
	item := document{"code": r.code, "message": r.message}
	switch shape {
	case EnvelopeIAM:
		return marshal(document{"errorCode": r.code, "errorMessage": r.message, "context": document{"requestId": trace}}), jsonType
	case EnvelopeFlat:
		return marshal(item), jsonType
	case EnvelopeResourceManager:
		return marshal(document{"error_code": r.code, "message": r.message, "status_code": r.status, "transaction_id": trace}), jsonType
	case EnvelopeErrorString:
		return marshal(document{"error": r.message}), jsonType
	case EnvelopeErrorObject:
		return marshal(document{"error": item}), jsonType
	case EnvelopeText:
		return []byte(r.message + "\n"), "text/plain"
	case EnvelopeHTML:
		return fmt.Appendf(nil, "<html><body><h1>%d</h1><p>%s</p></body></html>\n", r.status, html.EscapeString(r.message)), "text/html"
	}
	item["more_info"] = "https://docs.simulator.invalid/errors#" + r.code
	if r.field != "" {
		item["target"] = document{"name": r.field, "type": "field"}
	}
	return marshal(document{"errors": []document{item}, "status_code": r.status, "trace": trace}), jsonType
}
