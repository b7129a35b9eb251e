// BullMQ on Redis: `node bullmq_peer.js intake` or `node bullmq_peer.js worker`.

import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import { request } from "undici";

const QUEUE = "deliveries";
const recipients = JSON.parse(readFileSync("recipients.json"));
const connection = new Redis({
  host: "127.0.0.1",
  port: Number(process.env.REDIS_PORT),
  maxRetriesPerRequest: null,
  enableAutoPipelining: true,
});

function intake() {
  const queue = new Queue(QUEUE, { connection });
  const job = (envelope) => ({ name: "deliver", data: envelope, opts: { jobId: envelope.notification_id } });

  function enqueue(path, document) {
    if (path.endsWith("/batch")) return queue.addBulk(document.notifications.map(job));
    const { name, data, opts } = job(document);
    return queue.add(name, data, opts);
  }

  createServer((incoming, reply) => {
    const chunks = [];
    incoming.on("data", (chunk) => chunks.push(chunk));
    incoming.on("end", async () => {
      await enqueue(incoming.url, JSON.parse(Buffer.concat(chunks)));
      reply.writeHead(202, { "content-length": 0 }).end();
    });
  }).listen(Number(process.env.INTAKE_PORT), "127.0.0.1");
}

// What it returns is the outcome, which BullMQ keeps with the completed job.
async function deliver({ data: { event_type, notification_id, recipient_id, data } }) {
  const [endpoint] = recipients[recipient_id].webhooks;
  const now = new Date();
  const body = JSON.stringify({ type: event_type, timestamp: now, notification_id, recipient_id, data });
  const id = `msg_${notification_id}`;
  const timestamp = String(Math.floor(now / 1000));
  const key = Buffer.from(endpoint.secret.slice("whsec_".length), "base64");
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature}`,
  };
  const response = await request(endpoint.url, { method: "POST", headers, body, headersTimeout: 15_000 });
  await response.body.dump();
  if (response.statusCode >= 300) throw new Error(`the endpoint answered ${response.statusCode}`);
  return response.statusCode;
}

function worker() {
  new Worker(QUEUE, deliver, { connection, concurrency: 100 }).on("failed", (_, error) => console.error(error));
}

({ intake, worker })[process.argv[2]]();
