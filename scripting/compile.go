package scripting

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
)

// keepName is the parameter through which a script hands out its variables.
const keepName = "__keep"

// compile turns source into a program whose value is a function. That gives it await
// and return, and variables of its own that cannot clash with an earlier script's.
// The function first passes its argument a name, a getter and a setter for each,
// and gets back what an earlier script left under that name.
func compile(name, source string) (*goja.Program, error) {
	if strings.HasPrefix(source, "\uFEFF#!") || strings.HasPrefix(source, "#!") {
		source = "//" + source
	}
	_, function, err := parseBody(name, "", source)
	if err != nil || endsInBlock(function.Body.List) {
		mended := withFinalObject(source)
		if _, asObject, objectErr := parseBody(name, "", mended); objectErr == nil {
			source, function, err = mended, asObject, nil
		}
	}
	if err != nil {
		return nil, err
	}
	var prologue strings.Builder
	if isStrict(function.Body.List) {
		prologue.WriteString(`"use strict";`)
	}
	hoisted, others := declaredNames(function)
	for _, variable := range slices.Concat(hoisted, others) {
		if !slices.Contains(others, variable) {
			prologue.WriteString(variable + "=") // declaring a var again keeps its value
		}
		fmt.Fprintf(&prologue, `%s("%[2]s",()=>%[2]s,%[1]s=>{%[2]s=%[1]s});`, keepName, variable)
	}
	// The empty declaration keeps a script with no statements from returning the prologue.
	program, function, err := parseBody(name, prologue.String()+"var "+keepName+";", source)
	if err != nil {
		return nil, err
	}
	returnLast(function.Body.List)
	return goja.CompileAST(program, false)
}

// parseBody parses source as the body of a function, on the lines that it had.
func parseBody(name, prologue, source string) (*ast.Program, *ast.FunctionLiteral, error) {
	kind := "function"
	// Only an exception that leaves a plain function has a line whatever was thrown.
	if strings.Contains(source, "await") {
		kind = "async function"
	}
	// A source map's comment would have the parser read a file.
	program, err := goja.Parse(name, "("+kind+"("+keepName+"){"+prologue+source+"\n})", parser.WithDisableSourceMaps)
	if err != nil {
		return nil, nil, err
	}
	if statement, ok := program.Body[0].(*ast.ExpressionStatement); ok && len(program.Body) == 1 {
		if function, ok := statement.Expression.(*ast.FunctionLiteral); ok {
			return program, function, nil
		}
	}
	return nil, nil, errors.New("SyntaxError: a closing brace has no opening one")
}

func endsInBlock(body []ast.Statement) (isBlock bool) {
	for _, statement := range body {
		if _, empty := statement.(*ast.EmptyStatement); !empty {
			_, isBlock = statement.(*ast.BlockStatement)
		}
	}
	return isBlock
}

var statementBrace = regexp.MustCompile(`(?:^\s*|\n|;\s*)\{`)

// withFinalObject puts the last statement that begins with a brace in parentheses. A
// script that ends in {title, url} means an object, where JavaScript reads a block.
func withFinalObject(source string) string {
	braces := statementBrace.FindAllStringIndex(source, -1)
	if braces == nil {
		return source
	}
	at := braces[len(braces)-1][1] - 1
	return source[:at] + ";(" + strings.TrimRight(source[at:], "; \t\r\n") + "\n)"
}

func isStrict(body []ast.Statement) bool {
	if len(body) == 0 {
		return false
	}
	statement, ok := body[0].(*ast.ExpressionStatement)
	if !ok {
		return false
	}
	text, ok := statement.Expression.(*ast.StringLiteral)
	return ok && text.Value == "use strict"
}

// returnLast makes the last expression of a body its result, also inside an if or a try.
func returnLast(body []ast.Statement) {
	for i := len(body) - 1; i >= 0; i-- {
		switch body[i].(type) {
		case *ast.EmptyStatement, *ast.FunctionDeclaration:
		default:
			body[i] = returning(body[i])
			return
		}
	}
}

func returning(statement ast.Statement) ast.Statement {
	switch s := statement.(type) {
	case *ast.ExpressionStatement:
		return &ast.ReturnStatement{Return: s.Idx0(), Argument: s.Expression}
	case *ast.BlockStatement:
		returnLast(s.List)
	case *ast.IfStatement:
		s.Consequent, s.Alternate = returning(s.Consequent), returning(s.Alternate)
	case *ast.TryStatement:
		returnLast(s.Body.List)
		if s.Catch != nil {
			returnLast(s.Catch.Body.List)
		}
	}
	return statement
}

// declaredNames lists the variables at the top level of a function: those of var, and the rest.
func declaredNames(function *ast.FunctionLiteral) (hoisted, others []string) {
	var targets []ast.Expression
	bind := func(bindings []*ast.Binding) {
		for _, b := range bindings {
			targets = append(targets, b.Target)
		}
	}
	for _, declaration := range function.DeclarationList {
		bind(declaration.List)
	}
	hoisted, targets = boundNames(targets...), nil
	for _, statement := range function.Body.List {
		switch s := statement.(type) {
		case *ast.LexicalDeclaration:
			bind(s.List)
		case *ast.FunctionDeclaration:
			targets = append(targets, s.Function.Name)
		case *ast.ClassDeclaration:
			targets = append(targets, s.Class.Name)
		}
	}
	return hoisted, boundNames(targets...)
}

func boundNames(targets ...ast.Expression) (names []string) {
	for _, target := range targets {
		switch t := target.(type) {
		case *ast.Identifier:
			names = append(names, t.Name.String())
		case *ast.AssignExpression:
			names = append(names, boundNames(t.Left)...)
		case *ast.PropertyShort:
			names = append(names, t.Name.Name.String())
		case *ast.PropertyKeyed:
			names = append(names, boundNames(t.Value)...)
		case *ast.ArrayPattern:
			names = append(append(names, boundNames(t.Elements...)...), boundNames(t.Rest)...)
		case *ast.ObjectPattern:
			for _, property := range t.Properties {
				names = append(names, boundNames(property)...)
			}
			names = append(names, boundNames(t.Rest)...)
		}
	}
	return names
}
