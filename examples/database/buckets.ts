import { mkdir, open, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'

/** The resource outside the cluster. Directories stand in for a cloud's buckets. Every call can safely be repeated. */
export class Buckets {
  constructor(private readonly root: string) {}

  async create(bucket: string): Promise<void> {
    await mkdir(join(this.root, bucket), { recursive: true })
  }

  delete(bucket: string): Promise<void> {
    return rm(join(this.root, bucket), { recursive: true, force: true })
  }

  /** The file appears only once `produce` has succeeded. */
  async upload(bucket: string, name: string, produce: (write: (chunk: Buffer) => unknown) => unknown): Promise<void> {
    const partial = join(this.root, bucket, '.partial')
    const file = await open(partial, 'w', 0o600)
    try {
      await produce((chunk) => file.appendFile(chunk))
    } finally {
      await file.close()
    }
    await rename(partial, join(this.root, bucket, name))
  }
}
