package manifest

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// The limits keep the time and memory that a file can cost in proportion to a
// real one. Each is applied before the step that it protects.
const (
	// A file's limits leave room for a dump of a few thousand Machines.
	maxFileSize = 64 << 20
	maxEntries  = 500_000
	maxObjects  = 10_000
	// A document that is no list holds one object, and no cluster stores one near these.
	maxDocumentSize    = 8 << 20
	maxDocumentEntries = 100_000
	// maxAliasSize bounds what the aliases of one file stand for, with
	// valueOverhead bytes counted for each value.
	maxAliasSize  = 4 << 20
	valueOverhead = 32
	// maxDepth is several times that of a CustomResourceDefinition.
	maxDepth = 100
	// maxListed bounds the flaws of a file, and the repeated keys of an object.
	maxListed = 100
)

// countEntries estimates how many fields, list items and documents a text has,
// from the marks that each needs. Marks inside strings count too, since only a
// parser could tell, and it is the parser that must be spared.
func countEntries(text []byte) int {
	count := 0
	for i, char := range text {
		switch char {
		case ',', '[', '{':
			count++
		case ':', '-', '?', '.':
			if i+1 == len(text) || text[i+1] <= ' ' {
				count++
			}
		}
	}
	return count
}

var listSign = regexp.MustCompile(`\A\s*[-\[]|(?m)^items:|"items"\s*:`)

func isOversizedObject(text []byte) bool {
	return (len(text) > maxDocumentSize || countEntries(text) > maxDocumentEntries) && !listSign.Match(text)
}

// aliasMeter measures what aliases stand for, without expanding them.
type aliasMeter struct {
	total int
	// sizes holds the expanded size of each anchored node.
	sizes map[*yaml.Node]int
	// line is that of the alias that went over the limit.
	line int
}

// size returns a node's expanded size, or nonsense once the limit is passed.
// An anchor comes before its aliases, so one pass knows every size but that of
// a node that holds itself, which the parser refuses.
func (m *aliasMeter) size(node *yaml.Node) int {
	if m.total > maxAliasSize {
		return 0
	}
	if node.Kind == yaml.AliasNode {
		m.total, m.line = m.total+m.sizes[node.Alias], node.Line
		return m.sizes[node.Alias]
	}
	size := valueOverhead + len(node.Value)
	for _, child := range node.Content {
		size += m.size(child)
	}
	if node.Anchor != "" {
		m.sizes[node] = size
	}
	return size
}

// CheckDepth refuses a value that is nested beyond the limit.
func CheckDepth(value any) error {
	if isDeeperThan(value, maxDepth) {
		return fmt.Errorf("the nesting is over the limit of %d levels of depth: flatten or remove the deep field", maxDepth)
	}
	return nil
}

func isDeeperThan(value any, levels int) bool {
	if levels < 0 {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			if isDeeperThan(child, levels-1) {
				return true
			}
		}
	case []any:
		for _, child := range value {
			if isDeeperThan(child, levels-1) {
				return true
			}
		}
	}
	return false
}
