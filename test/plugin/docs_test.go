package plugin

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// inModule returns the path of a file that a dependency ships.
func inModule(t *testing.T, module, path string) string {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-mod=mod", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), path)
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

// constants returns the values of a package's string constants of one type.
func constants(t *testing.T, pkg, typeName string) []string {
	t.Helper()
	var values []string
	paths, _ := filepath.Glob(filepath.Join(root, pkg, "*.go"))
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 {
				continue
			}
			name, _ := spec.Type.(*ast.Ident)
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && name != nil && name.Name == typeName {
				value, _ := strconv.Unquote(literal.Value)
				values = append(values, value)
			}
		}
	}
	if len(values) == 0 {
		t.Fatalf("%s has no constants of type %s", pkg, typeName)
	}
	slices.Sort(values)
	return values
}

func reasons(t *testing.T) []string {
	return slices.Concat(constants(t, "pkg/lifecycle", "Reason"), constants(t, "pkg/cloud", "Reason"))
}

func hasAnchor(text, anchor string) bool {
	return slices.ContainsFunc(matches(`(?m)^#+ (.*)`, text), func(heading string) bool {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
		return strings.ReplaceAll(words, " ", "-") == anchor
	})
}

func TestEveryReasonCanBeLookedUp(t *testing.T) {
	text := page(t, "troubleshooting.md")
	for _, reason := range reasons(t) {
		if !strings.Contains(text, "`"+reason+"`") {
			t.Errorf("troubleshooting.md lacks the reason %s", reason)
		}
	}
	sideJobs := read(t, root, "pkg/tags/tagger.go") + read(t, root, "pkg/balancer/entries.go")
	for _, reason := range matches("(?m)^\\| `(\\w+)`", text) {
		if !slices.Contains(reasons(t), reason) && !strings.Contains(sideJobs, strconv.Quote(reason)) {
			t.Errorf("troubleshooting.md has the reason %s, and the code has not", reason)
		}
	}
}

func TestTheManualListsJustTheVerdictsAndOutlooks(t *testing.T) {
	documented := matches("(?m)^\\| `([A-Z]\\w+)` \\|", page(t, "plugin.md"))
	actual := slices.Sorted(slices.Values(slices.Concat(constants(t, "pkg/diagnosis", "Verdict"), constants(t, "pkg/diagnosis", "Outlook"))))
	if !slices.Equal(documented, actual) {
		t.Errorf("plugin.md lists\n%v, and the code has\n%v", documented, actual)
	}
}

func TestEveryVerdictHasATestThatProducesIt(t *testing.T) {
	var tests string
	paths, _ := filepath.Glob("*_test.go")
	for _, path := range paths {
		tests += read(t, path)
	}
	produced := matches(`explains\([^()]*, diagnosis\.(\w+)\)`, tests)
	for _, verdict := range constants(t, "pkg/diagnosis", "Verdict") {
		if !slices.Contains(produced, verdict) {
			t.Errorf("no test produces the verdict %s", verdict)
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, name := range []string{"plugin.md", "troubleshooting.md", "monitoring.md"} {
		for _, link := range matches(`\]\(([^)]+)\)`, page(t, name)) {
			target, anchor, _ := strings.Cut(link, "#")
			if target == "" {
				target = name
			}
			if text := page(t, target); anchor != "" && !hasAnchor(text, anchor) {
				t.Errorf("%s links to %s, which has no such heading", name, link)
			}
		}
	}
}
