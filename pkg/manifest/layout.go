package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// layout is where the fields of an object stand. It comes from a second parser,
// because kubectl's keeps no positions.
type layout struct {
	// node is nil if that parser cannot read the document.
	node   *yaml.Node
	offset int
}

func layoutOf(doc document) (layout, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(doc.text, &root); err != nil || len(root.Content) == 0 {
		return layout{offset: doc.offset}, err
	}
	return layout{node: root.Content[0], offset: doc.offset}, nil
}

// at returns the layout of a field's value.
func (l layout) at(path string) layout {
	l.node, _ = follow(l.node, path)
	return l
}

func (l layout) line(path string) int {
	_, line := follow(l.node, path)
	return l.offset + line
}

// follow goes as far along a path as it can. Keys may hold dots, as those of
// labels do, and a provider spec's may be in any case.
func follow(node *yaml.Node, path string) (reached *yaml.Node, line int) {
	if node == nil {
		return nil, 1
	}
	for line = node.Line; path != ""; {
		key, value, rest := step(node, strings.TrimPrefix(path, "."))
		if key == nil {
			break
		}
		node, line, path = value, key.Line, rest
	}
	return node, line
}

func step(node *yaml.Node, path string) (key, value *yaml.Node, rest string) {
	if node.Kind == yaml.SequenceNode {
		index, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], rest
		}
		return nil, nil, ""
	}
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		name := node.Content[i].Value
		if name == "" || len(name) > len(path) || !strings.EqualFold(name, path[:len(name)]) {
			continue
		}
		if rest = path[len(name):]; rest == "" || rest[0] == '.' || rest[0] == '[' {
			return node.Content[i], node.Content[i+1], rest
		}
	}
	return nil, nil, ""
}

func (l layout) repeatedKeys() []string {
	if l.node == nil {
		return nil
	}
	return slices.Compact(appendRepeatedKeys(nil, l.node, nil))
}

// appendRepeatedKeys joins a path only for a key that it reports, since joining
// every one would cost the square of a file's size.
func appendRepeatedKeys(repeated []string, node *yaml.Node, path []string) []string {
	if node.Kind == yaml.SequenceNode {
		for i, item := range node.Content {
			repeated = appendRepeatedKeys(repeated, item, append(path, "["+strconv.Itoa(i)+"]"))
		}
		return repeated
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		field := append(path, fmt.Sprintf(".%.320s", key)) //nolint:gocritic // The siblings share one stack.
		if seen[key] && key != "<<" && len(repeated) <= maxListed {
			repeated = append(repeated, strings.TrimPrefix(strings.Join(field, ""), "."))
		}
		seen[key] = true
		repeated = appendRepeatedKeys(repeated, pair[1], field)
	}
	return repeated
}
