// Starts `pineforge lsp` for Pine files, and starts it again when its settings change.

import * as path from "node:path";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;
// Restarts wait for each other, so that two never leave two servers running.
let restarts = Promise.resolve();

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const pineFiles = vscode.workspace.createFileSystemWatcher("**/*.pine");
  const restart = () => (restarts = restarts.then(deactivate).then(() => start(pineFiles)));
  context.subscriptions.push(
    pineFiles,
    vscode.commands.registerCommand("pineforge.restart", restart),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("pineforge")) {
        await restart();
      }
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const stopping = client;
  client = undefined;
  // A server that never started, or that has crashed, cannot be stopped.
  await stopping?.dispose().catch(() => undefined);
}

async function start(fileEvents: vscode.FileSystemWatcher): Promise<void> {
  const settings = vscode.workspace.getConfiguration("pineforge");
  const command = settings.get<string>("path", "pineforge");
  client = new LanguageClient(
    "pineforge",
    // Windows looks for a program in the working folder first, so that must not be the workspace.
    { command, args: ["lsp"], options: { cwd: path.dirname(process.execPath) } },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "pine" })),
      initializationOptions: { libraries: settings.get<string>("libraries") },
      synchronize: { fileEvents },
    },
  );
  try {
    await client.start();
  } catch {
    void vscode.window.showErrorMessage(`Cannot start "${command} lsp". Install pineforge, or set pineforge.path.`);
  }
}
