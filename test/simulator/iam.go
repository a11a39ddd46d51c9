package simulator

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Account owns resources, and sees no other account's.
type Account struct {
	ID string
	// APIKey is the account's first key.
	APIKey string
	// DefaultResourceGroupID is that of the group "Default", made with the account.
	DefaultResourceGroupID string
}

// TrustedProfile lets a compute resource token stand in for an API key.
type TrustedProfile struct {
	ID, CRN, Name string
	// AccountID is the default account's if empty.
	AccountID string
	// Token is the only compute resource token accepted. Empty accepts any.
	Token string
}

type credential struct {
	account  string
	disabled bool
	// console says that it has the Console Administrator role.
	console bool
}

type token struct {
	account string
	// apiKey is the key that the token was issued for, or a trusted profile's id.
	apiKey  string
	expires time.Time
}

// AddAccount adds an account, and invents the id and key if they are empty.
func (c *Cloud) AddAccount(account Account) Account {
	defer c.lock()()
	account.ID = cmp.Or(account.ID, c.hexID())
	account.APIKey = cmp.Or(account.APIKey, "key-"+c.hexID())
	account.DefaultResourceGroupID = c.addResourceGroup(ResourceGroup{Name: "Default", AccountID: account.ID}).ID
	c.accounts[account.ID] = account
	c.keys[account.APIKey] = &credential{account: account.ID}
	return account
}

// AddAPIKey adds a key to an account, or enables it again, and returns it. An
// empty account is the default one, and an empty key is invented.
func (c *Cloud) AddAPIKey(accountID, apiKey string) string {
	defer c.lock()()
	apiKey = cmp.Or(apiKey, "key-"+c.hexID())
	c.keys[apiKey] = &credential{account: c.account(accountID).ID}
	return apiKey
}

// DeleteAPIKey deletes a key. Its tokens last until they expire or are revoked.
func (c *Cloud) DeleteAPIKey(apiKey string) {
	defer c.lock()()
	delete(c.keys, apiKey)
}

// DisableAPIKey disables a key. Its tokens last until they expire or are revoked.
func (c *Cloud) DisableAPIKey(apiKey string) {
	defer c.lock()()
	if key := c.keys[apiKey]; key != nil {
		key.disabled = true
	}
}

// RevokeTokens ends the tokens issued so far for a key, or for all if it is empty.
func (c *Cloud) RevokeTokens(apiKey string) {
	defer c.lock()()
	maps.DeleteFunc(c.tokens, func(_ string, t token) bool { return apiKey == "" || t.apiKey == apiKey })
}

// AddTrustedProfile adds a profile. Wherever a method or a fault asks for an API
// key, the profile's id will do.
func (c *Cloud) AddTrustedProfile(profile TrustedProfile) TrustedProfile {
	defer c.lock()()
	profile.AccountID = c.account(profile.AccountID).ID
	profile.ID = cmp.Or(profile.ID, "Profile-"+c.uuid())
	profile.CRN = "crn:v1:bluemix:public:iam-identity::a/" + profile.AccountID + "::profile:" + profile.ID
	c.trusted = append(c.trusted, profile)
	return profile
}

func (c *Cloud) account(id string) Account {
	account, ok := c.accounts[cmp.Or(id, DefaultAccountID)]
	if !ok {
		badSeed("no account %q", id)
	}
	return account
}

func (c *Cloud) authenticate(r *call) *refusal {
	if r.service == ServiceIAM {
		form, _ := url.ParseQuery(string(r.body))
		r.caller.apiKey = cmp.Or(form.Get("apikey"), form.Get("profile_id"))
		return nil
	}
	bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	r.caller = c.tokens[bearer]
	switch {
	case !isBearer || r.caller.account == "":
		return refuse(http.StatusUnauthorized, "not_authenticated", "The token is missing or not valid.")
	case !c.now.Before(r.caller.expires):
		return refuse(http.StatusUnauthorized, "token_expired", "The token has expired.")
	}
	return nil
}

func (c *Cloud) issueToken(r *call) reply {
	form, err := url.ParseQuery(string(r.body))
	if err != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return refuse(http.StatusBadRequest, "BXNIM0109E", "The request is not a form.").reply()
	}
	issued, refused := c.grant(form)
	if refused != nil {
		return refused.reply()
	}
	lifetime := cmp.Or(c.settings.TokenLifetime, time.Hour)
	issued.expires = c.now.Add(lifetime)
	claims := document{
		"account": document{"bss": issued.account, "valid": true},
		"exp":     issued.expires.Unix(), "iat": c.now.Unix(), "jti": c.uuid(),
		"grant_type": form.Get("grant_type"), "iss": "https://iam.simulator.invalid/identity",
	}
	parts := [][]byte{marshal(document{"alg": "RS256", "kid": "simulator"}), marshal(claims), []byte(c.hexID())}
	jwt := strings.Join(each(parts, base64.RawURLEncoding.EncodeToString), ".")
	c.tokens[jwt] = issued
	return respond(http.StatusOK, document{
		"access_token": jwt, "refresh_token": "not_supported", "token_type": "Bearer",
		"expires_in": int64(lifetime.Seconds()), "expiration": issued.expires.Unix(),
	})
}

func (c *Cloud) grant(form url.Values) (token, *refusal) {
	switch form.Get("grant_type") {
	case "urn:ibm:params:oauth:grant-type:apikey":
		key := c.keys[form.Get("apikey")]
		if key == nil {
			return token{}, refuse(http.StatusBadRequest, "BXNIM0415E", "Provided API key could not be found.")
		}
		if key.disabled {
			return token{}, refuse(http.StatusBadRequest, "BXNIM0462E", "Provided API key is disabled.")
		}
		return token{account: key.account, apiKey: form.Get("apikey")}, nil
	case "urn:ibm:params:oauth:grant-type:cr-token":
		presented := form.Get("cr_token")
		for _, p := range c.trusted {
			named := p.ID == form.Get("profile_id") || p.Name != "" && p.Name == form.Get("profile_name")
			if named && presented != "" && (p.Token == "" || p.Token == presented) {
				return token{account: p.AccountID, apiKey: p.ID}, nil
			}
		}
		return token{}, refuse(http.StatusBadRequest, "BXNIM0538E", "No trusted profile accepts the compute resource token.")
	}
	return token{}, refuse(http.StatusBadRequest, "BXNIM0103E", "The grant type is not supported.")
}
