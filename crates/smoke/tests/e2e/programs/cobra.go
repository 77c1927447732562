// A cobra program. With PRINT_TREE set, it prints each leaf of its own tree with that leaf's flags.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func leaf(use, short, group string, aliases ...string) *cobra.Command {
	run := func(*cobra.Command, []string) { os.WriteFile("ran", nil, 0o644) }
	return &cobra.Command{Use: use, Short: short, GroupID: group, Aliases: aliases, Run: run}
}

func printTree(command *cobra.Command, path []string) {
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			printTree(child, append(path[:len(path):len(path)], child.Name()))
		}
	}
	if command.HasAvailableSubCommands() {
		return
	}
	words := []string{strings.Join(path, ".")}
	add := func(flag *pflag.Flag) {
		words = append(words, "--"+flag.Name)
		if flag.Shorthand != "" {
			words = append(words, "-"+flag.Shorthand)
		}
	}
	command.LocalFlags().VisitAll(add)
	command.InheritedFlags().VisitAll(add)
	fmt.Println(strings.Join(words, " "))
}

func main() {
	root := &cobra.Command{Use: "shop", Long: "Runs a shop.\n\nCommon commands:\n  orders list   see them\n  imaginary     not real"}
	root.PersistentFlags().StringP("profile", "p", "", "the account to use")
	root.AddGroup(&cobra.Group{ID: "daily", Title: "Au quotidien :"}, &cobra.Group{ID: "admin", Title: "Management Commands:"})

	add := leaf("add NAME", "Создаёт заказ\nand goes on, unindented,\n  indented too", "", "new", "create")
	add.Flags().IntP("quantity", "q", 1, "how many; replaces --retired\n--retired is gone")
	add.Example = "  shop orders add tea\n  list   is another command"
	list := leaf("list", "注文を一覧表示します", "", "ls")
	list.Long = "Lists orders.\n\nRelated commands:\n  add   makes one"
	list.Flags().SetInterspersed(false) // so `list add --help` would run it
	lines := &cobra.Command{Use: "lines", Short: "Lines of an order"}
	lines.AddCommand(leaf("show", "", ""), leaf("recalculate-every-total", "One space after the longest name", ""))
	orders := leaf("orders", "A group that also runs", "daily", "o")
	orders.AddCommand(add, list, lines)

	hidden := leaf("internal", "Hidden", "")
	hidden.Hidden = true
	topic := &cobra.Command{Use: "environment", Short: "A help topic, not a command"}
	root.AddCommand(orders, leaf("purge", "Erases everything", "admin"), leaf("version", "In no group", ""), hidden, topic)

	if os.Getenv("PRINT_TREE") != "" {
		root.InitDefaultCompletionCmd()
		printTree(root, nil)
	} else if root.Execute() != nil {
		os.Exit(1)
	}
}
