package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func page(t *testing.T, name string) string { return read(t, root, "docs", name) }

func pages() []string {
	paths, _ := filepath.Glob(filepath.Join(root, "docs/*.md"))
	return paths
}

// matches returns the first group of every match, sorted and without repeats.
func matches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func hasAnchor(text, anchor string) bool {
	return slices.ContainsFunc(matches(`(?m)^#+ (.*)`, text), func(heading string) bool {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
		return strings.ReplaceAll(words, " ", "-") == anchor
	})
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, path := range append(pages(), filepath.Join(root, "README.md")) {
		for _, link := range matches(`\]\(([^):]+)\)`, read(t, path)) {
			name, anchor, _ := strings.Cut(link, "#")
			target := path
			if name != "" {
				target = filepath.Join(filepath.Dir(path), name)
			}
			if _, err := os.Stat(target); err != nil || (anchor != "" && !hasAnchor(read(t, target), anchor)) {
				t.Errorf("%s links to %s, which does not exist", path, link)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	for _, path := range pages() {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(page(t, "README.md"), "("+name+")") {
			t.Errorf("docs/README.md lacks %s", name)
		}
	}
}
