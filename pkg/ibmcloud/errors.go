package ibmcloud

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// judge reads the outcome of an exchange, and returns nil for a success.
func judge(call call, e *exchange) *cloud.Error {
	var failure *cloud.Error
	cause := e.err
	switch {
	case e.succeeded():
		if call.read == nil {
			return nil
		}
		if cause = call.read(e.body); cause == nil {
			return nil
		}
		failure = malformed(call.service)
	case e.refused():
		failure = sortRefusal(call, e.status, readComplaint(call, e))
	default:
		failure = sortFault(call, e)
	}

	if e.status != 0 && cause == nil {
		cause = errors.New(cmp.Or(readComplaint(call, e).String(), "no explanation"))
	}
	if e.status != 0 {
		cause = fmt.Errorf("status %d, request id %s: %w", e.status, phrase.Quote(e.requestID()), cause)
	}
	failure.Cause = fmt.Errorf("%s: %w", call.operation, cause)
	failure.RetryAfter = retryAfter(e.header, time.Now())
	failure.MayHaveApplied = call.access == writes && e.begun && !e.refused() && !neverConnected(e.err)
	return failure
}

// sortFault sorts the failures in which the service gave no verdict.
func sortFault(call call, e *exchange) *cloud.Error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](e.err)
	interrupted := errors.Is(e.err, context.Canceled) || errors.Is(e.err, context.DeadlineExceeded)
	switch {
	case !e.begun && !interrupted && call.service == serviceIAM:
		return unusable("the service account token for the trusted profile cannot be read from %s; mount it, or use an API key", call.tokenFile)
	case !e.begun && !interrupted:
		return cloud.Errorf(cloud.Blocked, cloud.ReasonRefused, "IBM's SDK refused to %s; the controller's log has the details", call.action)
	case untrusted:
		return cloud.Errorf(cloud.Blocked, cloud.ReasonEndpointInvalid,
			"the certificate of the %s endpoint is not trusted; check the cluster's serviceEndpoints, proxy and CA bundle", call.service)
	case e.status >= 300 && e.status < 400:
		return strangeEndpoint(call.service, e.status)
	case e.status < 300 && errors.Is(e.err, errReplyTooLarge):
		return malformed(call.service)
	default:
		return unavailable(call.service)
	}
}

// sortRefusal sorts a 4xx.
func sortRefusal(call call, status int, c complaint) *cloud.Error {
	refusal := func(class cloud.Class, reason cloud.Reason, remedy string) *cloud.Error {
		return cloud.Errorf(class, reason, "IBM Cloud refused to %s: %s%s",
			call.action, cmp.Or(c.String(), "status "+strconv.Itoa(status)), remedy)
	}
	switch {
	case status == http.StatusTooManyRequests || c.code == "rate_limit_exceeded":
		return throttled()
	case status == http.StatusUnauthorized,
		call.service == serviceIAM && (status == http.StatusBadRequest || status == http.StatusForbidden):
		return refusal(cloud.Blocked, cloud.ReasonCredentialsRejected, "; put valid credentials in the credentials secret")
	case call.service == serviceIAM, c.code == "" && status != http.StatusForbidden && status != http.StatusConflict:
		// This is a proxy's or a wrong path's verdict, not one on the request.
		return strangeEndpoint(call.service, status)
	case strings.Contains(c.code, "quota"):
		return refusal(cloud.Blocked, cloud.ReasonQuota, "; free some resources or have the quota raised")
	case status == http.StatusForbidden:
		return refusal(cloud.Blocked, cloud.ReasonForbidden, "; grant the credentials that permission")
	case call.access == writes && c.isDuplicate():
		return refusal(cloud.Duplicate, cloud.ReasonNameInUse, "")
	case status == http.StatusConflict || strings.HasSuffix(c.code, "_conflict"):
		return refusal(cloud.Retry, cloud.ReasonBusy, "")
	case c.code == "internal_error" || c.code == "service_error":
		return unavailable(call.service)
	case status == http.StatusNotFound && (call.access == lists || call.access == surveys):
		return refusal(cloud.Blocked, cloud.ReasonNotFound, "; check that the VPC exists and that the credentials may see it")
	case status == http.StatusNotFound:
		return refusal(cloud.NotFound, cloud.ReasonNotFound, "")
	case call.access == writes && isValidation(status):
		failure := refusal(cloud.Invalid, cloud.ReasonInvalid, "")
		if field := specField(c.field); field != "" {
			failure.Message = field + ": " + failure.Message + "; correct or remove that setting"
		}
		return failure
	default:
		return refusal(cloud.Blocked, cloud.ReasonRefused, "")
	}
}

func isValidation(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity
}

// neverConnected reports whether a request failed before a byte of it was sent.
func neverConnected(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return untrusted || ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// retryAfter reads either form of the header, and believes an hour at most.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 64); err == nil {
		return time.Duration(min(max(seconds, 0), 3600)) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), time.Hour)
	}
	return 0
}

func (e *exchange) requestID() string {
	var reply struct{ Trace string }
	_ = json.Unmarshal(e.body, &reply) // A body that is not JSON has no trace.
	return cmp.Or(e.header.Get("X-Request-Id"), e.header.Get("Transaction-Id"), reply.Trace)
}

func unavailable(s service) *cloud.Error {
	return cloud.Errorf(cloud.Retry, cloud.ReasonUnavailable, "IBM Cloud's %s service is failing or cannot be reached", s)
}

func throttled() *cloud.Error {
	return cloud.Errorf(cloud.Retry, cloud.ReasonThrottled, "calls to IBM Cloud are held back by its rate limit")
}

func malformed(s service) *cloud.Error {
	return cloud.Errorf(cloud.Retry, cloud.ReasonUnavailable,
		"IBM Cloud's %s service sent a reply that is incomplete, malformed or over %d MiB", s, maxReplyBytes>>20)
}

func strangeEndpoint(s service, status int) *cloud.Error {
	return cloud.Errorf(cloud.Blocked, cloud.ReasonEndpointInvalid,
		"the %s endpoint answered with status %d, not as that service does; check the cluster's serviceEndpoints and proxy", s, status)
}

func because(cause error, failure *cloud.Error) *cloud.Error {
	failure.Cause = cause
	return failure
}
