package inventory

import (
	"testing"
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

func TestAListingProvesTheEndOfADeletionThatItHasShown(t *testing.T) {
	const omitted cloud.State = ""
	for title, test := range map[string]struct {
		pages    int
		listings []cloud.State
		want     bool
	}{
		"shown deleting, then left out": {1, []cloud.State{cloud.Deleting, omitted}, true},
		"left out twice":                {1, []cloud.State{cloud.Deleting, omitted, omitted}, true},
		"never listed":                  {1, []cloud.State{omitted, omitted}, false},
		"last shown failed":             {1, []cloud.State{cloud.Deleting, cloud.Failed, omitted}, false},
		"back again":                    {1, []cloud.State{cloud.Deleting, omitted, cloud.Deleting}, false},
		"between two pages":             {2, []cloud.State{cloud.Deleting, omitted, cloud.Deleting, omitted}, false},
		"left out of two paged ones":    {2, []cloud.State{cloud.Deleting, omitted, omitted}, true},
	} {
		t.Run(title, func(t *testing.T) {
			view, deletedAt := &View{contents: newContents()}, time.Date(2026, 3, 4, 9, 0, 0, 0, time.UTC)
			view.contents.put(entry{server: cloud.Server{ID: "id", State: cloud.Deleting}, writtenAt: deletedAt})
			for _, state := range test.listings {
				var listed []cloud.Server
				if state != omitted {
					listed = []cloud.Server{{ID: "id", State: state}}
				}
				view.contents.round++
				view.contents = view.contents.merged(listed, test.pages, deletedAt.Add(listLag))
			}
			if got := view.SawDeletionEnd("id"); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}
