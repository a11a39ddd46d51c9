package preflight

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

const (
	userDataField    = "userDataSecret.name"
	credentialsField = "credentialsSecret.name"
)

// lookups is the part of one check that asks the cluster and the cloud.
type lookups struct {
	*Checker
	// comingSecrets are among the files, so the cluster need not have them yet.
	comingSecrets map[client.ObjectKey]bool
	// cloudDown saves every further object a time-out.
	cloudDown atomic.Bool
}

func (l *lookups) check(ctx context.Context, s *subject) {
	spec := s.facts.Spec
	if l.Cluster != nil && spec.UserDataSecret != nil && !s.inner.Covers(userDataField) {
		l.checkUserData(ctx, s, client.ObjectKey{Namespace: s.facts.Machine.Namespace, Name: spec.UserDataSecret.Name})
	}
	if s.inner.Covers(credentialsField) {
		return
	}
	credentials := client.ObjectKey{Namespace: s.facts.Machine.Namespace, Name: spec.CredentialsSecret.Name}
	if l.Cluster != nil && l.OwnKey {
		l.checkCredentialsExist(ctx, s, credentials)
	}
	if l.Connector != nil && !l.cloudDown.Load() && !s.inner.Covers("region") {
		l.resolve(ctx, s, credentials)
	}
}

func (l *lookups) checkUserData(ctx context.Context, s *subject, key client.ObjectKey) {
	_, problems, err := blueprint.ReadUserData(ctx, l.Cluster, key)
	switch missing, isMissing := errors.AsType[*cloud.FieldError](err); {
	case l.comingSecrets[key]:
	case isMissing:
		s.inner.Errorf(missing.Field, "%s", missing.Problem)
	case err != nil:
		s.gaps = append(s.gaps, fmt.Sprintf("user data was not checked: %v", err))
	default:
		s.inner = s.inner.With(problems)
	}
}

// checkCredentialsExist is for a caller with a key of their own, who may well
// not be allowed to read the secret. The controller needs it all the same.
func (l *lookups) checkCredentialsExist(ctx context.Context, s *subject, key client.ObjectKey) {
	if apierrors.IsNotFound(l.Cluster.Get(ctx, key, &corev1.Secret{})) && !l.comingSecrets[key] {
		s.inner.Errorf(credentialsField, "namespace %s has no secret %s, and a Machine would wait for it: create it, or name another, such as %q",
			key.Namespace, phrase.Quote(key.Name), "ibmcloud-credentials")
	}
}

func (l *lookups) resolve(ctx context.Context, s *subject, secret client.ObjectKey) {
	conn, err := l.Connector.Connect(ctx, secret.Namespace, secret.Name, s.facts.Spec.Region)
	if err == nil {
		// A refusal gives the problems that are known, and hides a failed lookup.
		_, err = conn.Account(ctx)
	}
	if err == nil {
		var resolved *blueprint.Blueprint
		if resolved, err = conn.Blueprints.Resolve(ctx, s.facts.Spec, s.inner); err == nil && l.Rollback {
			err = s.checkRollbackLookups(ctx, conn, resolved.Location)
		}
	}
	if err == nil {
		return
	}

	failure := cloud.AsError(err)
	badCredentials := failure.Reason == cloud.ReasonCredentialsMissing || failure.Reason == cloud.ReasonCredentialsRejected
	switch problems := blueprint.ProblemsOf(err); {
	case problems != nil:
		s.inner = problems
	case failure.Class == cloud.Invalid:
		s.inner.Errorf("providerSpec", "%s", failure.Message)
	case failure.Reason == cloud.ReasonNotReady:
		s.inner.Warnf("providerSpec", "a Machine would wait: %s", failure.Message)
	case badCredentials && !l.OwnKey && !l.comingSecrets[secret] && !usesTrustedProfile(conn != nil, failure):
		s.inner.Errorf(credentialsField, "%s", failure.Message)
	default:
		s.gaps = append(s.gaps, "names were not looked up in IBM Cloud: "+failure.Message)
		if failure.Reason == cloud.ReasonUnavailable {
			l.cloudDown.Store(true)
		}
	}
}

// usesTrustedProfile recognises a sound secret whose credentials are missing
// only here: a trusted profile needs the token of the controller's pod.
func usesTrustedProfile(secretIsSound bool, failure *cloud.Error) bool {
	return secretIsSound && failure.Reason == cloud.ReasonCredentialsMissing
}
