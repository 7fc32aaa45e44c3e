// A server on the official TypeScript SDK, as its own guide builds one: on stdio, or with a port on HTTP.
import { randomUUID } from "node:crypto";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

const LINE = 'Check the "story map" against each rule, and report what breaks it.\n';
const TEXTS = new Map([200, 8000, 47000].map((size) => [size, LINE.repeat(700).slice(0, size)]));

function build() {
  const server = new McpServer({ name: "sdk", version: "0" });
  server.registerTool("text", { description: "Returns a text", inputSchema: { size: z.number() } }, ({ size }) => ({
    content: [{ type: "text", text: TEXTS.get(size) ?? "" }],
  }));
  return server;
}

/** @param {number} port */
async function serveHttp(port) {
  const { createMcpExpressApp } = await import("@modelcontextprotocol/sdk/server/express.js");
  const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js");
  /** @type {Map<string, InstanceType<typeof StreamableHTTPServerTransport>>} */
  const sessions = new Map();
  const app = createMcpExpressApp();
  app.all("/mcp", async (request, response) => {
    let transport = sessions.get(request.header("mcp-session-id") ?? "");
    if (!transport) {
      const fresh = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, fresh),
      });
      await build().connect(fresh);
      transport = fresh;
    }
    await transport.handleRequest(request, response, request.body);
  });
  app.listen(port, "127.0.0.1");
}

if (process.argv[2]) {
  await serveHttp(Number(process.argv[2]));
} else {
  const { StdioServerTransport } = await import("@modelcontextprotocol/sdk/server/stdio.js");
  await build().connect(new StdioServerTransport());
}
