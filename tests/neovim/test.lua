-- Drives `pineforge lsp` from Neovim 0.11 or later, set up by the very lines that docs/editors.md gives.
--
--   PINEFORGE=$PWD/target/debug/pineforge nvim --clean --headless -l tests/neovim/test.lua

local TIMEOUT_MS = 20000

local function equal(actual, expected)
  assert(vim.deep_equal(actual, expected), vim.inspect(actual) .. " is not " .. vim.inspect(expected))
end

local function wait_for(expected, read)
  vim.wait(TIMEOUT_MS, function() return vim.deep_equal(read(), expected) end, 10)
  equal(read(), expected)
end

local function line(number, buffer)
  return vim.api.nvim_buf_get_lines(buffer or 0, number - 1, number, true)[1]
end

local function set_line(number, text, buffer)
  vim.api.nvim_buf_set_lines(buffer or 0, number - 1, number, true, { text })
end

-- Puts the cursor on the last character of `text` in this line.
local function move_to(number, text)
  local _, last = line(number):find(text, 1, true)
  vim.api.nvim_win_set_cursor(0, { number, last - 1 })
end

local function ask(method, extra)
  local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), extra or {})
  local reply = assert(vim.lsp.get_clients({ bufnr = 0 })[1]:request_sync(method, params, TIMEOUT_MS, 0))
  assert(not reply.err, vim.inspect(reply.err))
  return reply.result
end

-- Returns each diagnostic's code, with the text that Neovim underlines.
local function diagnostics(buffer)
  return vim.tbl_map(function(found)
    return found.code .. ": " .. line(found.lnum + 1, buffer):sub(found.col + 1, found.end_col)
  end, vim.diagnostic.get(buffer or 0))
end

local function field(name, items)
  return vim.tbl_map(function(item) return item[name] end, items)
end

local manual = table.concat(vim.fn.readfile("docs/editors.md"), "\n")
vim.env.PATH = vim.fs.dirname(assert(vim.env.PINEFORGE, "set PINEFORGE")) .. ":" .. vim.env.PATH
vim.o.swapfile = false
vim.o.virtualedit = "onemore"
assert(loadstring(manual:match("```lua\n(.-)```")))()

local project = vim.fn.tempname() .. " é"
vim.fn.mkdir(project .. "/.git", "p")
vim.fn.mkdir(project .. "/libraries/me/tools", "p")
vim.cmd.cd(vim.fn.fnameescape(project))
vim.fn.writefile({
  "//@version=6",
  'library("tools")',
  "//@function Doubles a price.",
  "export twice(float price) => price * 2",
}, "libraries/me/tools/1.pine")
vim.fn.writefile({
  "//@version=6",
  'indicator("Closed")',
  "import me/tools/1",
  "plot(tools.twice(1))",
}, "closed.pine")
vim.fn.writefile({
  "//@version=6\r",
  'indicator("Main")\r',
  "import me/tools/1 as t\r",
  'title = "🙂é", level = t.twice(clsoe)\r',
  "plot(level,title)\r",
}, "main.pine")

local function test(name, body)
  body()
  io.stdout:write("ok: ", name, "\n")
end

vim.cmd.edit("main.pine")
local main = vim.api.nvim_get_current_buf()

test("a misspelling after wide characters is underlined, and its quick fix mends it", function()
  wait_for({ "unknown_name: clsoe" }, diagnostics)
  move_to(4, "cls")
  vim.lsp.buf.code_action({ apply = true })
  wait_for({}, diagnostics)
  equal(line(4), 'title = "🙂é", level = t.twice(close)')
end)

test("an unfinished line gets an error, completions and a signature", function()
  vim.api.nvim_buf_set_lines(0, 5, 5, true, { "x = ta.sma(close, t." })
  wait_for({ "syntax: (" }, diagnostics)
  vim.api.nvim_win_set_cursor(0, { 6, #line(6) })
  equal(field("label", ask("textDocument/completion")), { "twice" })
  local help = ask("textDocument/signatureHelp")
  equal({ help.signatures[1].label, help.activeParameter }, { "ta.sma(float source, int length) → series float", 1 })
end)

test("hover and the outline work despite the error, and formatting waits for it to go", function()
  move_to(4, "twi")
  equal(ask("textDocument/hover").contents.value, "```pine\ntwice(float price) → series float\n```\n\nDoubles a price.")
  equal(field("name", ask("textDocument/documentSymbol")), { "t", "title", "level", "x" })
  vim.lsp.buf.format({ timeout_ms = TIMEOUT_MS })
  equal(line(5), "plot(level,title)")
  vim.api.nvim_buf_set_lines(0, 5, 6, true, {})
  vim.lsp.buf.format({ timeout_ms = TIMEOUT_MS })
  equal({ line(5), vim.fn.line("$") }, { "plot(level, title)", 5 })
end)

test("a definition opens the library, whose unsaved text then counts", function()
  move_to(4, "twi")
  vim.lsp.buf.definition()
  wait_for("1.pine", function() return vim.fn.expand("%:t") end)
  equal(vim.api.nvim_win_get_cursor(0), { 4, 7 })
  local original = line(4)
  set_line(4, "export other() => 1")
  wait_for({ "unknown_name: t.twice" }, function() return diagnostics(main) end)
  set_line(4, original)
  wait_for({}, function() return diagnostics(main) end)
end)

test("references and rename reach the library, an open script and a closed one", function()
  move_to(4, "twi")
  local uses = ask("textDocument/references", { context = { includeDeclaration = false } })
  equal(vim.tbl_map(vim.fs.basename, field("uri", uses)), { "closed.pine", "main.pine" })
  vim.lsp.buf.rename("doubled")
  wait_for('title = "🙂é", level = t.doubled(close)', function() return line(4, main) end)
  equal(line(4), "export doubled(float price) => price * 2")
  equal(line(4, vim.fn.bufnr("closed.pine")), "plot(tools.doubled(1))")
end)

test("a setting that the broker refuses is an error", function()
  set_line(2, 'strategy("Main", commission_value = 1, initial_capital = -1)', main)
  wait_for({ vim.diagnostic.severity.ERROR }, function() return field("severity", vim.diagnostic.get(main)) end)
end)

test("the server stops when asked", function()
  local client = vim.lsp.get_clients()[1]
  client:stop()
  wait_for(true, client.rpc.is_closing)
end)
