package main

import (
	"fmt"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/spf13/cobra"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

const (
	machineKind = "machine"
	setKind     = "machineset"
)

// target is an object named on the command line. Its kind is empty for a bare name.
type target struct{ kind, name string }

// parseTarget takes NAME, KIND/NAME and KIND NAME, with KIND as kubectl takes and prints it.
func parseTarget(args []string) (target, error) {
	text := strings.Join(args, "/")
	kind, name, hasKind := strings.Cut(text, "/")
	if !hasKind {
		kind, name = "", text
	}
	kind = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(kind), "."+machinev1.GroupName), "s")
	if name == "" || strings.Contains(name, "/") || (hasKind && kind != machineKind && kind != setKind) {
		return target{}, fmt.Errorf("%s names no object: write machine/NAME or machineset/NAME", phrase.Quote(text))
	}
	return target{kind: kind, name: name}, nil
}

// find returns the Machine or the set that a target names.
func (f fleet) find(t target, namespace string) (*machinev1.Machine, *machinev1.MachineSet, error) {
	if i := slices.IndexFunc(f.machines, func(m machinev1.Machine) bool { return m.Name == t.name }); i >= 0 && t.kind != setKind {
		return &f.machines[i], nil, nil
	}
	if i := slices.IndexFunc(f.sets, func(s machinev1.MachineSet) bool { return s.Name == t.name }); i >= 0 && t.kind != machineKind {
		return nil, &f.sets[i], nil
	}
	what := map[string]string{"": "Machine or MachineSet", machineKind: "Machine", setKind: "MachineSet"}[t.kind]
	var hint string
	if near := phrase.Near(t.name, f.names(t.kind, false)); len(near) > 0 {
		hint = "; did you mean " + phrase.Alternatives(near) + "?"
	}
	return nil, nil, unreadable("namespace %s has no %s %s%s", namespace, what, phrase.Quote(t.name), hint)
}

// names lists the objects of a kind, or of both if that is empty.
func (f fleet) names(kind string, withKind bool) []string {
	var names []string
	add := func(of, name string) {
		if withKind {
			name = of + "/" + name
		}
		if kind == "" || kind == of {
			names = append(names, name)
		}
	}
	for _, set := range f.sets {
		add(setKind, set.Name)
	}
	for _, machine := range f.machines {
		add(machineKind, machine.Name)
	}
	return names
}

func (p *plugin) completeTargets(kind string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		_, found, _ := p.connect(command.Context()) // A shell has no use for the error.
		names := found.names(kind, true)
		if typed != "" {
			names = append(names, found.names(kind, false)...)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}
