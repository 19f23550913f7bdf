import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.HashSet;
import java.util.List;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Usage: STORE PEM... Writes a store that trusts this JDK's authorities and those given. */
class WriteTrustStore {
  public static void main(String[] args) throws Exception {
    var defaults = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    defaults.init((KeyStore) null);
    var own = ((X509TrustManager) defaults.getTrustManagers()[0]).getAcceptedIssuers();
    var authorities = new HashSet<Certificate>(List.of(own));
    for (String bundle : List.of(args).subList(1, args.length)) {
      try (var pem = new FileInputStream(bundle)) {
        authorities.addAll(CertificateFactory.getInstance("X.509").generateCertificates(pem));
      } catch (IOException | CertificateException unusable) {
        System.err.println("Skipping " + bundle + ": " + unusable);
      }
    }

    // Unlike PKCS12, JKS can be read without its password.
    var store = KeyStore.getInstance("JKS");
    store.load(null, null);
    for (Certificate authority : authorities) {
      store.setCertificateEntry("authority-" + store.size(), authority);
    }
    try (var file = new FileOutputStream(args[0])) {
      store.store(file, new char[0]);
    }
  }
}
