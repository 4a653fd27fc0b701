/** How one method of getting credentials appears in a pod. */
export interface TokenLayout {
  readonly audience: string
  readonly volumeName: string
  readonly mountPath: string
  readonly fileName: string
}

/** Everything that decides what a pod gets, apart from the cluster's contents. */
export interface Settings {
  readonly annotationPrefix: string
  readonly webIdentity: TokenLayout
  readonly containerCredentials: TokenLayout & { readonly fullUri: string }
  readonly tokenExpiration: number
  readonly regionalSts: boolean
  /** Empty for none. */
  readonly region: string
  /** Leaves the region alone in containers that have `envFrom`, which `env` would override. */
  readonly skipRegionWithEnvFrom: boolean
  /** Empty for none. */
  readonly roleSessionName: string
  /** Turns a bare role name into an ARN. Default: annotations are used as written. */
  readonly compose?: { readonly partition: string; readonly accountId: string } | undefined
}

export const ONE_DAY_SECONDS = 86_400

export const defaultSettings: Settings = {
  annotationPrefix: 'eks.amazonaws.com',
  webIdentity: {
    audience: 'sts.amazonaws.com',
    volumeName: 'aws-iam-token',
    mountPath: '/var/run/secrets/eks.amazonaws.com/serviceaccount',
    fileName: 'token',
  },
  containerCredentials: {
    audience: 'pods.eks.amazonaws.com',
    volumeName: 'eks-pod-identity-token',
    mountPath: '/var/run/secrets/pods.eks.amazonaws.com/serviceaccount',
    fileName: 'eks-pod-identity-token',
    fullUri: 'http://169.254.170.23/v1/credentials',
  },
  tokenExpiration: ONE_DAY_SECONDS,
  regionalSts: false,
  region: '',
  skipRegionWithEnvFrom: false,
  roleSessionName: '',
}

/** What an account's annotations or a ConfigMap entry say. What is absent falls back on the settings. */
export interface RoleSettings {
  readonly roleArn?: string | undefined
  readonly audience?: string | undefined
  readonly regionalSts?: boolean | undefined
  readonly tokenExpiration?: number | undefined
  readonly region?: string | undefined
  readonly roleSessionName?: string | undefined
  /** Why these settings cannot be used. Their pods are unresolved. */
  readonly problem?: string | undefined
  /** What in them has no effect. */
  readonly warning?: string | undefined
}
