package simulator_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	tagging "github.com/IBM/platform-services-go-sdk/globaltaggingv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func (w *world) tagging() *tagging.GlobalTaggingV1 {
	service := must(tagging.NewGlobalTaggingV1(&tagging.GlobalTaggingV1Options{URL: baseURL, Authenticator: w.iam}))
	service.Service.SetHTTPClient(w.client)
	return service
}

func TestTagsAreAttachedUpdatedReplacedAndDetached(t *testing.T) {
	simulate(t, simulator.Settings{TagLag: 20 * time.Second}, func(w *world) {
		service, crn := w.tagging(), w.AddServer(w.cluster.Server("worker")).CRN
		worker := []tagging.Resource{{ResourceID: &crn}}
		listed := func() []tagging.Tag { return got(service.ListTags(&tagging.ListTagsOptions{AttachedTo: &crn})).Items }
		w.AttachTags(crn, "theirs")
		w.AttachTags(w.cluster.VPC.ID, "elsewhere")

		got(service.AttachTag(&tagging.AttachTagOptions{Resources: worker, TagNames: []string{"Team:A"}}))
		w.Expect(w.Servers()[0].Tags).To(ConsistOf("theirs", "team:a"))
		w.Expect(listed()).To(HaveLen(1))
		time.Sleep(20 * time.Second)
		w.Expect(listed()).To(HaveLen(2))

		got(service.AttachTag(&tagging.AttachTagOptions{Resources: worker, TagNames: []string{"team:b"}, Update: new(true)}))
		w.Expect(w.Tags(crn)).To(ConsistOf("theirs", "team:b"))
		got(service.AttachTag(&tagging.AttachTagOptions{Resources: worker, TagNames: []string{"x", "y"}, Replace: new(true)}))
		got(service.DetachTag(&tagging.DetachTagOptions{Resources: worker, TagNames: []string{"x"}}))
		w.Expect(w.Tags(crn)).To(ConsistOf("y"))
	})
}

func TestABadTagRefusesTheCallButABadResourceOnlyItself(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		service := w.tagging()
		good, bad := w.AddServer(w.cluster.Server("good")), w.AddServer(w.cluster.Server("bad"))
		resources := []tagging.Resource{{ResourceID: &good.CRN}, {ResourceID: &bad.CRN}, {ResourceID: &good.ID}}
		for _, options := range []tagging.AttachTagOptions{
			{Resources: resources, TagNames: []string{"kubernetes.io/cluster"}},
			{Resources: resources, TagNames: []string{strings.Repeat("a", 129)}},
			{Resources: resources, TagNames: slices.Repeat([]string{"a"}, 101)},
			{Resources: slices.Repeat(resources[:1], 101), TagNames: []string{"a"}},
		} {
			w.Expect(outcomeOf(service.AttachTag(&options)).Status).To(Equal(400))
		}

		w.FailTagging("bad", "")
		w.Expect(got(service.AttachTag(&tagging.AttachTagOptions{Resources: resources, TagNames: []string{"a"}})).Results).
			To(HaveExactElements(HaveField("IsError", new(false)), HaveField("IsError", new(true)), HaveField("IsError", new(true))))
		w.Expect(w.Servers()).To(HaveExactElements(HaveField("Tags", ConsistOf("a")), HaveField("Tags", BeEmpty())))
	})
}
