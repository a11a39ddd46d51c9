package preflight

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// pruner holds an object against its Go type. A strict JSON decoder would stop
// at the first value of a wrong type, and could not say where a field belongs.
type pruner struct {
	v1.Problems
	root reflect.Type
}

// prune returns the fields without those that are unknown to target's type or
// do not fit it, and a problem for each of them.
func prune(fields map[string]any, target any) (any, v1.Problems) {
	p := &pruner{root: reflect.TypeOf(target).Elem()}
	return p.value("", fields, p.root), p.Problems
}

func (p *pruner) value(path string, in any, t reflect.Type) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	object, isObject := in.(map[string]any)
	items, isList := in.([]any)
	switch {
	case in == nil:
		return nil
	case isObject && isComposite(t):
		return p.object(path, object, t)
	case isList && t.Kind() == reflect.Slice:
		kept := make([]any, len(items))
		for i, item := range items {
			kept[i] = p.value(fmt.Sprintf("%s[%d]", path, i), item, t.Elem())
		}
		return kept
	}
	data, err := json.Marshal(in)
	if err == nil && json.Unmarshal(data, reflect.New(t).Interface()) == nil {
		return in
	}
	p.Errorf(path, "%.60s is the wrong type of value: write %s", data, wanted(t, in))
	return nil
}

func (p *pruner) object(path string, in map[string]any, t reflect.Type) map[string]any {
	kept, known := map[string]any{}, fieldsOf(t)
	for _, key := range slices.Sorted(maps.Keys(in)) {
		field := strings.TrimPrefix(path+"."+key, ".")
		switch {
		case field == "status":
			// A status is not applied, and may be of a newer release.
			kept[key] = (&pruner{root: p.root}).object("", asObject(in[key]), known[key])
		case t.Kind() == reflect.Map:
			if value := p.value(field, in[key], t.Elem()); value != nil {
				kept[key] = value
			}
		case known[key] == nil:
			p.unknown(field, key, known)
		default:
			kept[key] = p.value(field, in[key], known[key])
		}
	}
	return kept
}

func (p *pruner) unknown(field, key string, siblings map[string]reflect.Type) {
	homes := homesOf(key, p.root, "")
	if len(homes) == 0 {
		p.Warnf(field, "the field is unknown, and the cluster drops or refuses it: the nearest known name is %q",
			phrase.Nearest(key, slices.Collect(maps.Keys(siblings))))
		return
	}
	// A slip of indentation does not move a field far.
	home := slices.MinFunc(homes, func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a, field), distance(b, field)), cmp.Compare(a, b))
	})
	p.Warnf(field, "the field is misplaced, and the cluster drops or refuses it: move it to %s", home)
}

// homesOf returns the paths at which a type has a field of this name.
func homesOf(key string, t reflect.Type, prefix string) []string {
	var homes []string
	for name, field := range fieldsOf(t) {
		switch {
		case name == key:
			homes = append(homes, prefix+name)
		case name == "value" && strings.HasSuffix(prefix, "providerSpec."):
			homes = append(homes, homesOf(key, reflect.TypeFor[v1.IBMCloudMachineProviderSpec](), prefix+name+".")...)
		case name != "status":
			homes = append(homes, homesOf(key, field, prefix+name+".")...)
		}
	}
	return homes
}

// distance counts the steps from one path to another.
func distance(a, b string) int {
	from, to := strings.Split(a, "."), strings.Split(b, ".")
	for len(from) > 0 && len(to) > 0 && from[0] == to[0] {
		from, to = from[1:], to[1:]
	}
	return len(from) + len(to)
}

// fieldsOf returns the fields of a struct by JSON name, and none for any other type.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct || !isComposite(t) {
		return fields
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		} else {
			maps.Copy(fields, fieldsOf(field.Type))
		}
	}
	return fields
}

// isComposite is false for a type that decodes itself, such as a time or a provider spec.
func isComposite(t reflect.Type) bool {
	return (t.Kind() == reflect.Struct || t.Kind() == reflect.Map) && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func asObject(value any) map[string]any {
	object, _ := value.(map[string]any)
	return object
}

func wanted(t reflect.Type, got any) string {
	_, gotBool := got.(bool)
	switch {
	case t.Kind() == reflect.String && gotBool:
		return `a string in quotes, since YAML reads words such as off, yes and true as booleans`
	case t.Kind() == reflect.String:
		return "a string, in quotes"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list"
	case isComposite(t):
		return "an object"
	case t.Kind() == reflect.Struct:
		return "a time in RFC 3339 form, or remove the field"
	default:
		return "a whole number, without quotes"
	}
}
