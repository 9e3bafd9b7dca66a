// Tests the grammar with the tokeniser that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

await oniguruma.loadWASM(readFileSync("node_modules/vscode-oniguruma/release/onig.wasm"));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(readFileSync("syntaxes/pine.tmLanguage.json", "utf8")),
});
const grammar = await registry.loadGrammar("source.pine");

/** Checks the innermost scope at the last place where each text occurs. */
function check(source, expected) {
  const scopes = [];
  let state = textmate.INITIAL;
  for (const line of source.split("\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    for (let column = 0; column <= line.length; column++) {
      scopes.push(tokens.findLast((token) => token.startIndex <= column).scopes.at(-1));
    }
    state = ruleStack;
  }
  for (const [text, scope] of Object.entries(expected)) {
    assert.equal(scopes[source.lastIndexOf(text)], `${scope}.pine`, text);
  }
}

test("declarations and calls", () => {
  check("var float x2 = ta.sma(close, 1.5e3) // why", {
    var: "storage.modifier",
    float: "support.type",
    2: "source",
    sma: "entity.name.function",
    close: "support.variable",
    e3: "constant.numeric",
    why: "comment.line.double-slash",
  });
  check("//@version=6\nexport type Zone", { "@version": "storage.type.annotation", Zone: "entity.name.type" });
});

test("a keyword can be a name", () => {
  check("if (a)\n    f(syminfo.type, color = #ff0000, to = 1)", {
    if: "keyword.control",
    type: "source",
    color: "source",
    to: "source",
    "#ff": "constant.other.color",
  });
});

test("strings end where Pine ends them", () => {
  check(`a = "it's // \\" here" + rest`, { here: "string.quoted", rest: "source" });
  check("a = 'open\n  wrapped\nnext", { wrapped: "string.quoted", next: "source" });
  check('a = """one\ntwo""" + rest', { two: "string.quoted.triple", rest: "source" });
});
